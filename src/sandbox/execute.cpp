#include "sandbox/execute.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/children.h"
#include "base/path.h"
#include "base/report.h"
#include "base/shortage.h"
#include "base/text.h"

namespace corral::sandbox {
namespace {

[[noreturn]] void fail_to_run(const std::string& name) {
  const int code = errno;
  report(SystemError("run " + name, code));
  _exit(kExitCannotRun);
}

// Unlike execvp, this does not blame a folder on PATH that cannot be searched.
std::string find_program(const std::string& name, std::string_view search_path) {
  if (name.find('/') != std::string::npos) return name;
  std::string not_executable;
  for (const std::string_view folder : split(search_path, ':')) {
    std::string path = join_path(folder, name);
    struct stat status {};
    errno = 0;
    const bool is_file = stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
    if (is_file && access(path.c_str(), X_OK) == 0) return path;
    if (is_shortage(errno)) fail_to_run(name);  // a later folder may have another program
    if (is_file && not_executable.empty()) not_executable = path;
  }
  return not_executable;
}

}  // namespace

void execute(const plan::CommandSpec& command) {
  const std::vector<std::string>& words = command.words;
  std::vector<std::string> variables;
  for (const auto& [name, value] : command.environment) {
    variables.push_back(std::string(name).append("=").append(value));
  }
  std::vector<char*> environment = null_terminated(variables);
  environ = environment.data();

  const std::string program = find_program(words.front(), command.search_path);
  errno = ENOENT;
  if (!program.empty()) execvp(program.c_str(), null_terminated(words).data());
  if (errno != ENOENT) fail_to_run(words.front());
  const bool exists = !program.empty() && access(program.c_str(), F_OK) == 0;
  report(Error(words.front() + (exists ? ": its interpreter is not found in the sandbox"
                                       : ": not found in the sandbox"),
               {{"if the host has it, grant its folder", "--ro FOLDER"}}));
  _exit(kExitNotFound);
}

}  // namespace corral::sandbox
