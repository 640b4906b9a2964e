#include "bridge/host_programs.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "base/children.h"
#include "base/overwritten_variables.h"
#include "base/shortage.h"
#include "base/text.h"
#include "network/dialer/host_paths.h"
#include "network/system_calls.h"

namespace corral::bridge {

host::Environment HostPrograms::environment() const {
  host::Environment environment = host::host_environment();
  // Stars are all that is left of them, and a program would take those for a key.
  for (const std::string& name : overwritten_variables()) environment.erase(name);
  std::vector<std::string> folders;
  for (const std::string_view folder : split(environment["PATH"], ':')) {
    if (folder.starts_with('/') && writable_.mentioned_in(folder).empty()) {
      folders.emplace_back(folder);
    }
  }
  // These two choose no code, and often lie in /tmp.
  std::erase_if(environment, [&](const auto& variable) {
    return variable.first != "SSH_AUTH_SOCK" && variable.first != "XAUTHORITY" &&
           !writable_.mentioned_in(variable.second).empty();
  });
  environment["PATH"] = folders.empty() ? "/usr/bin:/bin" : join(folders, ":");
  environment["PWD"] = "/";
  // A passphrase that is typed on this terminal could reach the command.
  environment.erase("GPG_TTY");
  environment.erase("GIT_PROTOCOL");
  return environment;
}

std::string HostPrograms::find(const std::string& name) const {
  return name.starts_with('/') ? name : network::find_program(name, environment().at("PATH"));
}

void HostPrograms::refuse_writable(std::string_view what, std::string_view text) const {
  const std::string path = writable_.mentioned_in(text);
  if (path.empty()) return;
  throw Error(
      fmt::format("{} runs outside and uses {}, which the sandbox could rewrite", what, path),
      {{"fix", "keep the program and its settings out of the writable folders"}});
}

pid_t HostPrograms::start(std::vector<std::string> words, std::vector<int> descriptors,
                          const host::Environment& more) const {
  const std::string program = find(words.at(0));
  if (program.empty()) throw Error(words[0] + " is not on PATH, outside the writable folders");
  words[0] = program;
  host::Environment variables = more;
  variables.merge(environment());
  network::HelperProgram helper{std::move(words), {}, std::move(descriptors), true};
  for (const auto& [name, value] : variables) {
    helper.environment.push_back(fmt::format("{}={}", name, value));
  }
  return network::start_helper(helper);
}

ProgramResult HostPrograms::run(std::vector<std::string> words, std::string_view input,
                                std::size_t most_output, std::chrono::seconds patience) const {
  constexpr int kExitPollMs = 2;
  const std::string name = words.at(0);
  Pipe in = make_pipe();
  Pipe out = most_output > 0 ? make_pipe() : Pipe();
  set_nonblocking(in.writer.get(), true);
  const pid_t child = start(std::move(words), {in.reader.get(), out.writer.get(), -1});
  out.writer.reset();
  const auto deadline = std::chrono::steady_clock::now() + patience;
  ProgramResult result;
  std::array<char, 65536> buffer;
  while (out.reader || waitpid(child, &result.status, WNOHANG) == 0) {
    if (input.empty()) in.writer.reset();
    std::array<pollfd, 2> waits{{{in.writer.get(), POLLOUT, 0}, {out.reader.get(), POLLIN, 0}}};
    poll(waits.data(), waits.size(), kExitPollMs);
    if (waits[0].revents != 0) {
      input.remove_prefix(std::max<ssize_t>(write(waits[0].fd, input.data(), input.size()), 0));
    }
    if (waits[1].revents != 0) {
      const ssize_t count = read(waits[1].fd, buffer.data(), buffer.size());
      if (count > 0) result.output.append(buffer.data(), count);
      if (count == 0 || (count < 0 && !may_try_again())) out.reader.reset();
    }
    const bool is_late = std::chrono::steady_clock::now() > deadline;
    if (is_late || result.output.size() > most_output) {
      network::end_helper(child);
      throw Error(is_late
                      ? fmt::format("{} took more than {} s", name, patience.count())
                      : fmt::format("{} gave more than {}", name, plan::size_text(most_output)));
    }
  }
  result.status = shell_status(result.status);
  return result;
}

}  // namespace corral::bridge
