#include "sandbox/exec/request.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/bytes.h"
#include "base/error.h"
#include "base/open_files.h"
#include "base/path.h"
#include "base/shortage.h"
#include "sandbox/exec/unnamed_file.h"

namespace corral::sandbox {
namespace {

// The bits of a message's first byte. The request follows it, unless it is too long for a message.
constexpr unsigned kRequestIsInFile = 1;
constexpr unsigned kRequestHasTerminal = 2;
constexpr unsigned kRequestIsForFiles = 4;

constexpr std::size_t kLongestExecWord = 120'000;  // Linux takes 128 KB

// A shell gets a longer script in pieces, and joins them itself.
void split_long_script(std::vector<std::string>& words) {
  constexpr auto kShells = std::to_array<std::string_view>({"sh", "bash", "dash", "zsh", "ksh"});
  if (words.size() < 3 || words.back().size() <= kLongestExecWord ||
      std::ranges::count(kShells, name_of(words.front())) == 0) {
    return;
  }
  const std::string& flag = words[words.size() - 2];
  if (!flag.starts_with('-') || !flag.ends_with('c')) return;
  const std::string script = std::exchange(words.back(), "eval \"set --; ");
  const std::size_t joiner = words.size() - 1;
  words.push_back(words.front());
  for (std::size_t at = 0; at < script.size(); at += kLongestExecWord) {
    words[joiner] += fmt::format("${{{}}}", at / kLongestExecWord + 1);
    words.push_back(script.substr(at, kLongestExecWord));
  }
  words[joiner] += '"';
}

std::string encode_exec_body(const ExecRequest& request) {
  ByteWriter writer;
  const auto put = [&](const std::string& text) {
    if (text.find('\0') != std::string::npos)
      throw coded(ErrorCode::Usage, Error("a word, path or variable holds a zero byte"));
    writer.sized(text);
  };
  writer.number(request.command.size(), 4);
  for (const std::string& word : request.command) put(word);
  put(request.folder);
  for (const auto& [name, value] : request.environment) {
    if (name.empty() || name.find('=') != std::string::npos)
      throw coded(ErrorCode::Usage, Error(fmt::format("\"{}\" is not a variable's name", name)));
    put(name);
    put(value);
  }
  if (writer.bytes().size() > kMaxExecRequestBytes) {
    throw coded(ErrorCode::Usage,
                Error("the command and its variables are longer than 2 MB",
                      {{"give a script on standard input", "corral exec RUN -- sh < FILE"}}));
  }
  return writer.bytes();
}

}  // namespace

// Both ends are on one machine.
std::string ExecAnswer::bytes() const {
  return {reinterpret_cast<const char*>(this), sizeof *this};
}

std::optional<ExecAnswer> ExecAnswer::from(std::string_view bytes) {
  ExecAnswer answer;
  if (bytes.size() != sizeof answer) return std::nullopt;
  std::memcpy(&answer, bytes.data(), sizeof answer);
  return answer;
}

void ExecAnswer::check_start(const std::string& folder) const {
  if (kind == Kind::NoFolder)
    throw coded(ErrorCode::Usage, Error(SystemError("enter " + folder, number).what()));
  if (kind != Kind::Refused) return;
  std::vector<Fix> fixes;
  if (number == EAGAIN || number == EMFILE) fixes = {{"it may be at a limit; see", "corral ps"}};
  throw coded(ErrorCode::Launch,
              Error(SystemError("start a process in the sandbox", number).what(), fixes));
}

Channel send_exec_request(const Channel& link, ExecRequest request) {
  split_long_script(request.command);
  std::string body = encode_exec_body(request);
  std::vector<int> fds = numbers_of(request.streams);
  unsigned bits = request.is_file_operation ? kRequestIsForFiles : 0;
  Fd file;
  if (body.size() >= Channel::kMaxBytes) {
    file = make_unnamed_file();
    if (!write_all(file.get(), std::exchange(body, {}))) throw_errno("pass on the long command");
    bits |= kRequestIsInFile;
    fds.push_back(file.get());
  }
  if (request.terminal) {
    bits |= kRequestHasTerminal;
    fds.push_back(request.terminal.get());
  }
  auto [lifeline, its_end] = Channel::make_pair();
  fds.push_back(its_end.fd());
  if (link.send(static_cast<char>(bits) + body, fds) != Channel::Status::Done)
    throw_errno("hand the command to the sandbox");
  return std::move(lifeline);
}

std::optional<ExecAnswer> receive_exec_answer(const Channel& lifeline) {
  Channel::Message message;
  const Channel::Status status = lifeline.receive(message);
  if (status == Channel::Status::Failed) throw_if_shortage("hear from the sandbox");
  if (status != Channel::Status::Done) return std::nullopt;
  return ExecAnswer::from(message.bytes);
}

std::optional<ExecRequest> decode_exec_request(Channel::Message message) {
  ByteReader reader(message.bytes);
  const unsigned bits = reader.number<std::uint8_t>();
  const bool is_in_file = (bits & kRequestIsInFile) != 0;
  const bool has_terminal = (bits & kRequestHasTerminal) != 0;
  std::vector<Fd>& fds = message.fds;
  if (fds.size() != 3U + (is_in_file ? 1 : 0) + (has_terminal ? 1 : 0)) return std::nullopt;
  std::string long_body;
  if (is_in_file) {
    long_body = read_unnamed_file(fds[3], kMaxExecRequestBytes);
    reader = ByteReader(long_body);
  }
  ExecRequest request{.is_file_operation = (bits & kRequestIsForFiles) != 0};
  for (auto words = reader.number<std::uint32_t>(); words > 0 && reader.ok(); --words) {
    request.command.emplace_back(reader.sized());
  }
  request.folder = reader.sized();
  while (!reader.rest().empty()) {
    const std::string name(reader.sized());
    request.environment[name] = reader.sized();
  }
  if (!reader.ok()) return std::nullopt;
  request.streams = {std::move(fds[0]), std::move(fds[1]), std::move(fds[2])};
  if (has_terminal) request.terminal = std::move(fds.back());
  return request;
}

}  // namespace corral::sandbox
