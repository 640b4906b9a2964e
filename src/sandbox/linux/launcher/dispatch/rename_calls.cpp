#include "sandbox/linux/launcher/dispatch/rename_calls.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/files.h"
#include "base/path.h"

namespace corral::sandbox {
namespace {

RenameCall read_rename(const Call& call) {
  if (call.number() == SCMP_SYS(rename)) {
    return {AT_FDCWD, call.read_path(call.argument(0)), AT_FDCWD, call.read_path(call.argument(1))};
  }
  return {call.int_argument(0), call.read_path(call.argument(1)), call.int_argument(2),
          call.read_path(call.argument(3)),
          call.number() == SYS_renameat2 ? static_cast<unsigned>(call.argument(4)) : 0};
}

}  // namespace

Dispatcher::Handlers rename_handlers(RenameHelper helper) {
  const auto handler = [help = std::move(helper)](const Call& call) {
    RenameCall rename;
    try {
      rename = read_rename(call);
    } catch (const CallFailed&) {
      return Reply::proceed();  // a caller may be closed to inspection, and the kernel knows best
    }
    return help(call, rename).value_or(Reply::proceed());
  };
  // Where the architecture lacks a call, its number here is negative.
  return {{SCMP_SYS(rename), handler}, {SCMP_SYS(renameat), handler}, {SYS_renameat2, handler}};
}

Fd open_for_caller(const Call& call, int folder, const std::string& path) {
  const std::string link = call.folder_link(folder);
  // The link's text is no help for a caller in a chroot, as gVisor's file server is.
  if (path.empty()) return Fd(open(link.c_str(), O_PATH | O_CLOEXEC));
  const std::optional<std::string> start = path.starts_with('/') ? "" : read_link(link);
  if (!start) return {};
  const Fd root(open(call.proc_path("root").c_str(), O_PATH | O_CLOEXEC));
  return open_resolving(root, join_path(*start, path), RESOLVE_IN_ROOT);
}

}  // namespace corral::sandbox
