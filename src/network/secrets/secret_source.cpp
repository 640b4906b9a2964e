#include "network/secrets/secret_source.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "agent/agent_home.h"
#include "agent/aws_profile.h"
#include "agent/login_file.h"
#include "agent/settings_text.h"
#include "base/files.h"
#include "base/json.h"
#include "base/path.h"
#include "base/text.h"
#include "network/dialer/host_paths.h"
#include "network/secrets/cloud_login.h"

namespace corral::network {
namespace {

using WallClock = std::chrono::system_clock;
using SteadyClock = std::chrono::steady_clock;

constexpr std::size_t kMaxSecretBytes = 8192;
constexpr std::size_t kMaxSourceBytes = 65536;
constexpr std::uint64_t kFarFutureSeconds = 1ULL << 32;
constexpr std::chrono::seconds kCommandTimeout(120);
constexpr int kExitPollMs = 5;

std::chrono::seconds bounded_seconds(std::uint64_t count) {
  return std::chrono::seconds(std::min(count, kFarFutureSeconds));
}

bool has_exited(pid_t child) {
  siginfo_t info{};
  return waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid != 0;
}

// It ends with the command and not with the pipe, which an agent that it started may keep open.
std::optional<std::string> collect_output(pid_t child, int pipe) {
  const SteadyClock::time_point deadline = SteadyClock::now() + kCommandTimeout;
  std::string output;
  std::array<char, 4096> buffer{};
  pollfd ready{pipe, POLLIN, 0};
  while (output.size() <= kMaxSourceBytes && SteadyClock::now() < deadline) {
    const bool exited = has_exited(child);
    if (poll(&ready, 1, exited ? 0 : kExitPollMs) != 1) {
      if (exited) return output;
    } else if (const ssize_t count = ::read(pipe, buffer.data(), buffer.size()); count > 0) {
      output.append(buffer.data(), count);
    } else {
      ready.fd = -1;
    }
  }
  return std::nullopt;
}

std::string output_of(HelperProgram command, bool may_use_terminal, std::atomic<pid_t>& running) {
  Pipe pipe = make_pipe();
  command.descriptors = {-1, pipe.writer.get(), may_use_terminal ? STDERR_FILENO : -1};
  command.own_session = !may_use_terminal;
  const pid_t child = start_helper(command);
  pipe.writer.reset();
  running = child;
  const std::optional<std::string> output = collect_output(child, pipe.reader.get());
  running = 0;
  if (!output && command.own_session) kill(-child, SIGKILL);
  const int status = end_helper(child);
  if (!output) throw Error("its command printed over 64 KB or ran for over two minutes");
  if (WIFSIGNALED(status))
    throw Error(fmt::format("signal {} ended its command", WTERMSIG(status)));
  if (status != 0) {
    throw Error(fmt::format("its command exited with status {}", WEXITSTATUS(status)));
  }
  return *output;
}

Token aws_token(const agent::AwsKeys& keys) {
  const std::string all = keys.id + keys.secret + keys.session_token;
  if (!keys.is_whole() || !agent::is_literal_key(all)) {
    throw Error("it has no usable AccessKeyId and SecretAccessKey");
  }
  Token token = parse_token(join({keys.id, keys.secret, keys.session_token}, " "), {});
  token.expires = keys.expires;
  return token;
}

}  // namespace

Token parse_token(std::string_view text, WallClock::time_point now) {
  Token token{std::string(trim(text))};
  if (token.value.starts_with('{')) {
    const Json object = Json::parse(token.value).value_or(Json());
    token.value = object["token"].text().value_or(object["access_token"].text().value_or(""));
    if (token.value.empty()) throw Error(R"(its JSON has no "token" or "access_token")");
    if (const auto lifetime = object["expires_in"].whole_number()) {
      token.expires = now + bounded_seconds(*lifetime);
    }
  }
  if (token.value.empty()) throw Error("it is empty");
  if (token.value.size() > kMaxSecretBytes) throw Error("it is longer than 8 KB");
  if (std::ranges::any_of(token.value,
                          [](unsigned char byte) { return byte < 32 || byte == 127; })) {
    throw Error("it has several lines or a control character, which no header can carry");
  }
  if (!token.expires) token.expires = agent::jwt_expiry(token.value);
  return token;
}

SecretSource::SecretSource(policy::Secret secret, const host::Environment& host,
                           const host::Locations& locations, const WritablePaths& writable)
    : secret_(std::move(secret)) {
  if (secret_.source == policy::Secret::Source::Command) {
    prepare_command(host, locations, writable);
  } else if (!token_host_of(secret_.form).empty()) {
    broker_.emplace(locations, host);
  }
  if (secret_.source == policy::Secret::Source::File) {
    if (const std::string link = writable.doubtful_link(secret_.words.at(0)); !link.empty()) {
      throw policy::error_at(
          secret_.origin,
          fmt::format("secret {}: {} is a link that a sandbox could have written", secret_.name,
                      link),
          {{"fix", "name the file itself"}});
    }
  }
  if (secret_.source == policy::Secret::Source::Variable) {
    if (const auto found = host.find(secret_.words.at(0)); found != host.end()) {
      variable_ = found->second;
    }
  }
}

void SecretSource::prepare_command(const host::Environment& host, const host::Locations& locations,
                                   const WritablePaths& writable) {
  // Such as PYTHONPATH and BASH_ENV, which choose code too.
  host::Environment environment;
  for (const auto& [name, value] : secret_.environment) environment[name] = value.text();
  environment.insert(host.begin(), host.end());
  std::erase_if(environment, [&](const auto& variable) {
    return variable.first != "PATH" && !writable.mentioned_in(variable.second).empty();
  });
  std::vector<std::string> folders;
  for (const std::string_view folder : split(environment["PATH"], ':')) {
    if (folder.starts_with('/') && writable.mentioned_in(folder).empty())
      folders.emplace_back(folder);
  }
  environment["PATH"] = join(folders, ":");
  environment["PWD"] = "/";
  for (const auto& [name, value] : environment) {
    command_.environment.push_back(fmt::format("{}={}", name, value));
  }

  command_.words = secret_.words;
  std::string& program = command_.words.at(0);
  if (program.starts_with("~/")) program.replace(0, 1, locations.home);
  program = program.find('/') == std::string::npos ? find_program(program, environment["PATH"])
            : program.starts_with('/')             ? program
                                                   : join_path(locations.project, program);
  if (program.empty()) {
    throw policy::error_at(secret_.origin,
                           fmt::format("secret {}: {} is not on PATH, outside writable folders",
                                       secret_.name, secret_.words[0]));
  }
  // Any program may obey files in the home.
  const std::string path =
      writable.mentioned_in(join(command_.words, "\n") + "\n" + locations.home);
  if (path.empty()) return;
  throw policy::error_at(
      secret_.origin,
      fmt::format("secret {}: its command runs unconfined and uses {}, which the "
                  "sandbox could rewrite",
                  secret_.name, path),
      {{"fix", "move what it uses to a folder that is not granted rw"}});
}

void SecretSource::abandon() const {
  if (const pid_t child = *running_; child != 0) kill(-child, SIGKILL);
}

std::string SecretSource::read_text(bool may_use_terminal) const {
  if (secret_.value) return secret_.value->text();
  if (secret_.source == policy::Secret::Source::Command)
    return output_of(command_, may_use_terminal, *running_);
  const std::string& name = secret_.words.at(0);
  if (secret_.source == policy::Secret::Source::File) {
    const bool has_field = secret_.words.size() > 1;
    std::optional<std::string> text =
        read_file(name, has_field ? agent::kMaxSettingsBytes : kMaxSourceBytes);
    if (!text) throw_errno("read", name);
    if (secret_.form == policy::Secret::Form::AwsKeys) {
      return agent::AwsKeys::of(agent::read_aws_profile(*text, secret_.words.at(1))).json();
    }
    return has_field ? agent::stored_value(secret_.words[0], *text, secret_.words[1])
                     : std::move(*text);
  }
  if (!variable_) {
    throw Error(fmt::format("${} is not set", name), {{"set it", "export " + name + "=..."}});
  }
  return *variable_;
}

Token SecretSource::token_in(const std::string& text) const {
  if (secret_.form == policy::Secret::Form::AwsKeys) return aws_token(agent::AwsKeys::parse(text));
  const std::string answer = broker_ ? trade_cloud_login(*broker_, secret_.form, text) : text;
  return parse_token(answer, WallClock::now());
}

Token SecretSource::read(bool may_use_terminal) const {
  try {
    Token token = token_in(read_text(may_use_terminal));
    if (secret_.lifetime.count() > 0) {
      const WallClock::time_point due = WallClock::now() + secret_.lifetime + kRenewAhead;
      token.expires = std::min(due, token.expires.value_or(due));
    }
    return token;
  } catch (const Error& error) {
    std::vector<Fix> fixes = error.fixes();
    if (secret_.form == policy::Secret::Form::AwsKeys) {
      fixes.push_back(
          {"fix", "log in to AWS on the host; roles and single sign-on need its CLI 2"});
    }
    throw policy::error_at(secret_.origin, fmt::format("secret {}: {}", secret_.name, error.what()),
                           std::move(fixes));
  }
}

}  // namespace corral::network
