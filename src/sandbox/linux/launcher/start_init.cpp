#include "sandbox/linux/launcher/start_init.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "base/children.h"
#include "base/path.h"
#include "base/report.h"
#include "base/test_switches.h"
#include "sandbox/linux/namespaces.h"

namespace corral::sandbox {
namespace {

// Opened before the clone: in its own user namespace, root cannot search other users' folders.
Fd open_init_program(const host::Locations& locations) {
  const std::string path = join_path(parent_of(locations.gateway), "corral-init");
  Fd program(open(path.c_str(), O_PATH | O_CLOEXEC));
  if (program) return program;
  if (errno != ENOENT && errno != EACCES) throw_errno("run", path);
  throw Error(SystemError("run " + path, errno).what(),
              {{"install corral again", "cmake --install build"}});
}

// A process that is not root in its user namespace keeps only its ambient capabilities on exec.
void keep_capabilities() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  check(syscall(SYS_capget, &header, sets.data()), "read init's capabilities");
  for (auto& set : sets) set.inheritable = set.permitted;
  check(syscall(SYS_capset, &header, sets.data()), "keep init's capabilities");
  int capability = 0;
  while (prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capability, 0, 0) == 0) ++capability;
  if (errno != EINVAL || capability == 0) throw_errno("keep init's capabilities");
}

[[noreturn]] void execute_init(const Fd& program, const Fd& description,
                               const std::vector<int>& inherited) {
  keep_capabilities();
  for (const int number : inherited) check(fcntl(number, F_SETFD, 0), "hand a descriptor to init");
  const std::vector<std::string> words = {"corral-init", std::to_string(description.get())};
  const std::vector<std::string> environment = test_variables();
  fexecve(program.get(), null_terminated(words).data(), null_terminated(environment).data());
  throw_errno("run corral-init");
}

}  // namespace

pid_t start_init(LaunchDescription description) {
  const Fd program = open_init_program(description.spec.locations);
  const Fd file(check(memfd_create("launch", MFD_CLOEXEC), "describe the launch"));
  std::vector<int> inherited = encode_launch(description, file.get());
  check(lseek(file.get(), 0, SEEK_SET), "describe the launch");
  inherited.push_back(file.get());
  const pid_t init =
      fork_into_namespaces(CLONE_NEWIPC | CLONE_NEWUTS | (is_dropped("netns") ? 0 : CLONE_NEWNET));
  if (init > 0) return init;
  try {
    execute_init(program, file, inherited);
  } catch (const std::exception& failure) {
    send_failure(description.supervisor.setup, failure);
  }
  _exit(kExitRefused);
}

}  // namespace corral::sandbox
