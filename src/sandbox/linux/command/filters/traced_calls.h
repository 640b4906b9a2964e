#pragma once

// The calls that name a path, for the filter and for the handlers of `trace`.

#include <sys/syscall.h>

#include <array>

#include "sandbox/file_access.h"

namespace corral::sandbox {

struct TracedCall {
  static constexpr int kNone = -1;

  int number;
  FileAccess::Use use;
  // Positions of arguments.
  int folder = kNone;
  int path = 0;
  int open_flags = kNone;  // for openat2, of the structure that starts with them
};

// A call with two paths has two rows.
inline constexpr auto kTracedCalls = std::to_array<TracedCall>({
    {SYS_openat, FileAccess::Use::Read, 0, 1, 2},
    {SYS_openat2, FileAccess::Use::Read, 0, 1, 2},
    {SYS_execve, FileAccess::Use::Execute},
    {SYS_execveat, FileAccess::Use::Execute, 0, 1},
    {SYS_newfstatat, FileAccess::Use::Look, 0, 1},
    {SYS_statx, FileAccess::Use::Look, 0, 1},
    {SYS_faccessat, FileAccess::Use::Look, 0, 1},
    {SYS_faccessat2, FileAccess::Use::Look, 0, 1},
    {SYS_readlinkat, FileAccess::Use::Look, 0, 1},
    {SYS_chdir, FileAccess::Use::Look},
    {SYS_mkdirat, FileAccess::Use::MakeFolder, 0, 1},
    {SYS_mknodat, FileAccess::Use::Write, 0, 1},
    {SYS_unlinkat, FileAccess::Use::Write, 0, 1},
    {SYS_truncate, FileAccess::Use::Write},
    {SYS_fchmodat, FileAccess::Use::Write, 0, 1},
    {SYS_symlinkat, FileAccess::Use::Write, 1, 2},
    {SYS_linkat, FileAccess::Use::Write, 2, 3},
    {SYS_renameat, FileAccess::Use::Write, 0, 1},
    {SYS_renameat, FileAccess::Use::Write, 2, 3},
    {SYS_renameat2, FileAccess::Use::Write, 0, 1},
    {SYS_renameat2, FileAccess::Use::Write, 2, 3},
#ifdef SYS_open  // arm64 has only the calls above
    {SYS_open, FileAccess::Use::Read, TracedCall::kNone, 0, 1},
    {SYS_creat, FileAccess::Use::Write},
    {SYS_stat, FileAccess::Use::Look},
    {SYS_lstat, FileAccess::Use::Look},
    {SYS_access, FileAccess::Use::Look},
    {SYS_readlink, FileAccess::Use::Look},
    {SYS_mkdir, FileAccess::Use::MakeFolder},
    {SYS_rmdir, FileAccess::Use::Write},
    {SYS_unlink, FileAccess::Use::Write},
    {SYS_chmod, FileAccess::Use::Write},
    {SYS_symlink, FileAccess::Use::Write, TracedCall::kNone, 1},
    {SYS_link, FileAccess::Use::Write, TracedCall::kNone, 1},
    {SYS_rename, FileAccess::Use::Write},
    {SYS_rename, FileAccess::Use::Write, TracedCall::kNone, 1},
#endif
});

}  // namespace corral::sandbox
