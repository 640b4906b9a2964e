#include "confine/execute.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "base/report.h"
#include "base/text.h"

namespace corral {
namespace {

// Unlike execvp, this does not blame a folder on PATH that cannot be searched.
std::string find_program(const std::string& name, std::string_view search_path) {
  if (name.find('/') != std::string::npos) return name;
  std::string not_executable;
  for (const std::string_view folder : split(search_path, ':')) {
    std::string path = join_path(folder, name);
    struct stat status {};
    if (stat(path.c_str(), &status) < 0 || !S_ISREG(status.st_mode)) continue;
    if (access(path.c_str(), X_OK) == 0) return path;
    if (not_executable.empty()) not_executable = path;
  }
  return not_executable;
}

std::vector<char*> as_c_strings(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

void execute(const Plan& plan) {
  std::vector<std::string> words = plan.command;
  std::vector<std::string> variables;
  for (const auto& [name, value] : plan.environment) {
    variables.push_back(std::string(name).append("=").append(value));
  }
  std::vector<char*> environment = as_c_strings(variables);
  environ = environment.data();

  const std::string program = find_program(words.front(), plan.search_path);
  errno = ENOENT;
  if (!program.empty()) execvp(program.c_str(), as_c_strings(words).data());
  if (errno != ENOENT) {
    report(SystemError("run " + words.front(), errno));
    _exit(kExitCannotRun);
  }
  const bool exists = !program.empty() && access(program.c_str(), F_OK) == 0;
  report(Error(words.front() + (exists ? ": its interpreter is not found in the sandbox"
                                       : ": not found in the sandbox"),
               {{"if the host has it, grant its folder", "--ro FOLDER"}}));
  _exit(kExitNotFound);
}

}  // namespace corral
