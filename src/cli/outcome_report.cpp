#include "cli/outcome_report.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <optional>

#include "base/ending.h"
#include "base/files.h"
#include "base/path.h"
#include "base/report.h"
#include "cli/named_path.h"
#include "cli/outcome_json.h"
#include "host/find_locations.h"

namespace corral::cli {
namespace {

Fd take_outcome_descriptor(const std::string& text) {
  int number = -1;
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), number);
  const int flags = end == text.data() + text.size() ? fcntl(number, F_GETFL) : -1;
  if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY) {
    throw Error(
        fmt::format("--json-fd: {} is not a descriptor open for writing", policy::in_quotes(text)),
        {{"for example", "corral run --json-fd 3 -- make 3>outcome.json"}});
  }
  Fd own = duplicate(number);
  if (number > STDERR_FILENO) close(number);  // or a secret's command would inherit it
  return own;
}

OutcomeSink open_outcome_file(const std::string& name) {
  const std::string path =
      name.starts_with('/') ? name : join_path(host::find_locations().current, name);
  const ResolvedPath where = resolve_named_path(name, "--json-file");
  // /dev/stdout and /dev/fd/N lead to things that have no path.
  const bool is_stream = is_within(normalise(path), "/dev") && !is_within(where.path, "/dev/shm");
  constexpr int kFlags = O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
  Fd file = is_stream ? Fd(open(path.c_str(), kFlags | O_APPEND))
                      : open_no_links(AT_FDCWD, where.path, kFlags | O_CREAT | O_TRUNC, 0666);
  if (!file) {
    throw Error(std::string("--json-file: ") + SystemError("write " + name, errno).what(),
                {{"fix", "name a file in a folder that exists and that you can write"}});
  }
  return {std::move(file), is_stream ? "" : where.path};
}

}  // namespace

OutcomeSink take_outcome_sink(Arguments& arguments) {
  const std::optional<std::string> number = arguments.value("--json-fd");
  const std::optional<std::string> name = arguments.value("--json-file");
  if (std::erase_if(arguments.flags, [](const policy::Flag& flag) {
        return flag.name.starts_with("--json-");
      }) > 1) {
    throw Error("the outcome goes to one place", {{"keep one of", "--json-fd, --json-file"}});
  }
  if (name) return open_outcome_file(*name);
  if (number) return {take_outcome_descriptor(*number)};
  return {arguments.has("--json") ? duplicate(STDERR_FILENO) : Fd(), "", "\n"};
}

void OutcomeSink::write(const Json& outcome) const {
  if (!write_unless_told_to_end(fd.get(), lead + outcome.compact() + "\n"))
    throw_errno("write the outcome");
}

int run_and_report(Arguments arguments, Words command) {
  const auto asks_for_json = [](const policy::Flag& flag) {
    return flag.name.starts_with("--json");
  };
  if (arguments.has("--detach") && std::ranges::any_of(arguments.flags, asks_for_json)) {
    throw Error("a detached run has no outcome yet when corral exits",
                {{"wait for it instead", "corral log --json --follow RUN"}});
  }
  const OutcomeSink sink = take_outcome_sink(arguments);
  if (!sink.fd) return run_command(make_request(arguments, std::move(command)));

  RunResult result{.exit_status = kExitRefused};
  try {
    Request request = with_error_code(ErrorCode::Usage,
                                      [&] { return make_request(arguments, std::move(command)); });
    if (!sink.path.empty()) request.policy.files.push_back(sink.path);
    result.locations = request.locations;
    request.on_record = [&](const record::StoredRun& run) { result.run = run; };
    result.exit_status = run_command(request);
  } catch (const Error& error) {
    result.error = error;
  } catch (const std::exception& error) {
    result.error = Error(error.what());
  }
  if (result.error) report(*result.error);
  sink.write(outcome_json(result));
  return result.exit_status;
}

}  // namespace corral::cli
