#include "sandbox/linux/launcher/dispatch/file_calls.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <unistd.h>

#include <optional>
#include <set>

#include "base/files.h"
#include "base/path.h"
#include "sandbox/linux/command/filters/traced_calls.h"
#include "sandbox/linux/launcher/dispatch/socket_files.h"

namespace corral::sandbox {
namespace {

using FileObserver = std::function<void(const FileAccess&)>;

bool exists_under(const Fd& root, std::string_view path) {
  const Fd file = open_resolving(root, std::string(path), RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS);
  return file || (errno != ENOENT && errno != EACCES);
}

void tell_of_path(const Call& call, FileAccess::Use use, int folder, std::string path,
                  const FileObserver& told) {
  if (path.empty()) return;  // the call is on a descriptor
  if (!path.starts_with('/')) {
    const std::optional<std::string> start = read_link(call.folder_link(folder));
    if (!start || !start->starts_with('/')) return;
    path = join_path(*start, path);
  }
  const Fd root(open(call.proc_path("root").c_str(), O_PATH | O_CLOEXEC));
  if (!root) return;
  call.confirm();
  const bool exists = exists_under(root, path);
  told({use, path, exists, exists || exists_under(root, parent_of(normalise(path)))});
}

FileAccess::Use use_of_open(const Call& call, const TracedCall& traced) {
  std::uint64_t flags = call.argument(traced.open_flags);
  if (traced.number == SYS_openat2) call.read(flags, &flags, sizeof flags);
  if ((flags & O_PATH) != 0) return FileAccess::Use::Look;
  const bool writes = (flags & O_ACCMODE) != O_RDONLY || (flags & (O_CREAT | O_TRUNC)) != 0;
  return writes ? FileAccess::Use::Write : FileAccess::Use::Read;
}

void tell_of_connect(const Call& call, const FileObserver& told) {
  const SocketAddress address = read_address(call, call.argument(1), call.int_argument(2));
  tell_of_path(call, FileAccess::Use::Connect, AT_FDCWD, file_named_by(address), told);
}

// A call that cannot be read is the kernel's to refuse.
void tell_of_call(const Call& call, const FileObserver& told) try {
  if (call.number() == SYS_connect) return tell_of_connect(call, told);
  for (const TracedCall& traced : kTracedCalls) {
    if (traced.number != call.number()) continue;
    tell_of_path(call,
                 traced.open_flags == TracedCall::kNone ? traced.use : use_of_open(call, traced),
                 traced.folder == TracedCall::kNone ? AT_FDCWD : call.int_argument(traced.folder),
                 call.read_path(call.argument(traced.path)), told);
  }
} catch (const CallFailed&) {
  return;
}

}  // namespace

void observe_file_calls(Dispatcher::Handlers& handlers, const FileObserver& told) {
  std::set<int> numbers = {SYS_connect};
  for (const TracedCall& traced : kTracedCalls) numbers.insert(traced.number);
  for (const int number : numbers) {
    handlers[number] = [told, next = handlers[number]](const Call& call) {
      tell_of_call(call, told);
      return next ? next(call) : Reply::proceed();
    };
  }
}

}  // namespace corral::sandbox
