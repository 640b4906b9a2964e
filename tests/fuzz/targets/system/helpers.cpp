// What the broker, a detached console and other helpers read, and the lists that corral takes.

#include <algorithm>

#include "agent/login_file.h"
#include "base/bytes.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/kubernetes/job.h"
#include "cli/manual/help.h"
#include "cli/options.h"
#include "host/writable_history.h"
#include "parts.h"
#include "protocol/encoding.h"
#include "protocol/https_exchange.h"
#include "sandbox/exec/request.h"
#include "sandbox/linux/command/gvisor/bundle.h"
#include "terminal/detach/messages.h"
#include "terminal/replies.h"
#include "workspace/guard/pending.h"

namespace corral::fuzz {
namespace {

// A URL, a header's value, and the body.
bool check_broker_request(std::string_view input) {
  const std::optional<protocol::RequestTarget> target =
      protocol::RequestTarget::parse(take_line(input));
  if (!target || !target->authority) return false;
  const protocol::HttpsRequest request{
      .headers = {{"Authorization", std::string(take_line(input))}}, .body = std::string(input)};
  std::string text;
  if (!accepts([&] { text = protocol::request_text(request, *target, *target->authority); }))
    return false;
  const std::string head = text.substr(0, text.find("\r\n\r\n") + 4);
  expect(std::ranges::count(head, '\n') == 7 && std::ranges::count(head, '\r') == 7 &&
             text.substr(head.size()) == request.body,
         "no part of a request adds a line to its head");
  return true;
}

std::optional<protocol::HttpsAnswer> answer_from(const std::vector<std::string_view>& pieces) try {
  std::size_t next = 0;
  return protocol::read_https_answer(protocol::HttpReader::Kind::Response, [&] {
    return next < pieces.size() ? std::string(pieces[next++]) : "";
  });
} catch (const protocol::HttpError&) {
  return std::nullopt;
}

bool check_broker_answer(std::string_view bytes) {
  const std::optional<protocol::HttpsAnswer> whole = answer_from({bytes});
  const std::optional<protocol::HttpsAnswer> cut = answer_from(pieces_of(bytes));
  expect(whole.has_value() == cut.has_value(), "the cuts between reads do not decide a refusal");
  if (!whole || !cut) return false;
  expect(whole->status >= 200, "an interim answer is passed over");
  expect(whole->status == cut->status && whole->headers == cut->headers && whole->body == cut->body,
         "the cuts between reads do not matter");
  return true;
}

bool check_token_answer(std::string_view text) {
  const policy::LoginFields fields{"a.access", "a.refresh", "a.id",
                                   "a.scopes", "expires",   "refreshed"};
  agent::LoginFile login(fields);
  if (!accepts([&] { login.take_tokens(Json::parse(text).value_or(Json())); })) return false;
  const std::string token = login.access_token();
  expect(!token.empty() && printable(token) == token, "a header can carry the token");
  static_cast<void>(login.expiry());
  const agent::LoginFile inside(fields, Json::parse(login.stand_in({})).value());
  expect(inside.access_token().empty() && inside.refresh_token() == agent::refresh_placeholder(),
         "a stand-in has placeholders for tokens");
  return true;
}

// As the body of each message, and as the command's output.
bool check_console_bytes(std::string_view bytes) {
  const record::StoredRun run = terminal::run_in(bytes);
  expect(run.name.empty() || bytes.starts_with(terminal::body_for(run)),
         "a run survives being written");
  expect(bytes.size() < 4 || bytes.starts_with(terminal::body_for(terminal::size_in(bytes))),
         "a size survives being written");
  const std::string answers = terminal::answers_to(bytes);
  expect(answers.find_first_not_of("\033[?;0126Rcn") == std::string::npos &&
             answers.size() <= 2 * bytes.size(),
         "output types only a terminal's short replies");
  return !run.name.empty() || !answers.empty();
}

std::vector<std::string> tasks_in(std::string_view text) {
  const std::string path = scratch_folder() + "/tasks";
  store_file(path, text);
  return cli::read_tasks(path);
}

bool check_task_list(std::string_view text) {
  std::vector<std::string> tasks;
  if (!accepts([&] { tasks = tasks_in(text); })) return false;
  for (const std::string& task : tasks) {
    expect(!task.empty() && task[0] != '-' && task.find_first_of("\0\r\n"s) == std::string::npos,
           "a task is one argument, and no flag");
  }
  expect(tasks_in("\xef\xbb\xbf\r\n" + join(tasks, "\r\n")) == tasks,
         "tasks survive being saved with a byte order mark and CRLF");
  return true;
}

bool check_command_line(std::string_view text) try {
  const cli::CommandUsage usage{.synopsis = "corral run",
                                .flags = {{"-q,--quiet", "", ""}, {"-e,--env", "NAME", ""}},
                                .takes_command = true};
  cli::Words words;
  while (!text.empty()) words.emplace_back(take_line(text));
  cli::Arguments arguments;
  if (!accepts([&] { arguments = cli::parse_arguments(usage, words); })) return false;
  std::size_t start = cli::skip_flags(usage.flags, words);
  if (start < words.size() && words[start] == "--") ++start;
  expect(arguments.operands ==
             cli::Words(words.begin() + static_cast<std::ptrdiff_t>(start), words.end()),
         "the command gets each word after the flags, unchanged");
  return true;
} catch (const cli::HelpRequest&) {
  return false;
}

bool check_writable_history(std::string_view bytes) {
  store_file(scratch_folder() + "/writable.v1", bytes);
  std::vector<std::string> history;
  if (!accepts([&] { history = host::read_writable_history(scratch_folder()); })) return false;
  for (const std::string_view path : split(bytes, '\0')) {
    expect(host::was_writable(history, path), "no path is forgotten, even a torn one");
  }
  return !history.empty();
}

bool check_owed_sweep(std::string_view bytes) {
  const std::optional<workspace::OwedSweep> owed = workspace::decode_owed(bytes);
  if (!owed) return false;
  const std::string written =
      workspace::encode_owed(owed->run, owed->start, owed->plan, owed->covers);
  const workspace::OwedSweep again = workspace::decode_owed(written).value();
  expect(workspace::encode_owed(again.run, again.start, again.plan, again.covers) == written,
         "it survives being written");
  expect(!workspace::decode_owed(written.substr(0, bytes.size() / 2 % written.size())),
         "a part is refused");
  return true;
}

bool check_exec_request(std::string_view bytes) {
  const auto request = sandbox::decode_exec_request({std::string(bytes), std::vector<Fd>(3)});
  if (!request) return false;
  ByteWriter written;
  written.number(request->command.size(), 4);
  for (const std::string& word : request->command) written.sized(word);
  expect(bytes.substr(1).starts_with(written.bytes()), "the words are those that were sent");
  return true;
}

bool check_gvisor_plan(std::string_view bytes) {
  const plan::LaunchSpec plan = sandbox::spec_inside_gvisor(protocol::to_base64(bytes));
  for (const std::string& word : plan.command.words)
    expect(contains(bytes, word), "a word was sent");
  return !plan.command.words.empty();
}

}  // namespace

Target helpers_part() {
  const std::string ok = "HTTP/1.1 200 OK\r\n";
  const std::string interim = "HTTP/1.1 100 Continue\r\n\r\n";
  return {{{'q', check_broker_request, {"https://a.test:8443/b?c\nBearer d\n{}"}},
           {'b',
            check_broker_answer,
            {ok + "Content-Length: 2\r\n\r\n{}", interim + ok + "\r\n{}",
             ok + "Transfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n"}},
           {'l',
            check_token_answer,
            {R"({"access_token":"a.eyJleHAiOjF9.c","refresh_token":"d","id_token":"e.f.g"})",
             R"({"access_token":"a","scope":"b c","expires_in":3600})"}},
           {'d',
            check_console_bytes,
            {terminal::body_for(record::StoredRun{"/a", "b"}), "a\033[6n\033[c"}},
           {'t',
            check_task_list,
            {"a b\n\n c\r\n",
             "\xff\xfe"
             "a\0\n\0b\0"s}},
           {'f', check_command_line, {"-q\n--env\nA\n--env=B\n--\n-a", "a\n--help"}},
           {'h', check_writable_history, {"\0/a\0/b/c\0"s, "\0/a\0/b/c"s}},
           {'s',
            check_owed_sweep,
            {workspace::encode_owed({"/a", "b"}, 1, {.roots = {{"/c", {}}}, .lifted = {"/d"}})}},
           {'x', check_exec_request, {"\0\0\0\0\1\0\0\0\2sh\0\0\0\0"s}},
           {'v', check_gvisor_plan, {std::string(33, '\0') + "\0\0\0\2sh"s}}},
          {interim, "\r\n", "Content-Length: ", "\033[5n", "\033[0c", "\xef\xbb\xbf", "\xfe\xff",
           "\n--\n", "--quiet", "\\u0000"}};
}

}  // namespace corral::fuzz
