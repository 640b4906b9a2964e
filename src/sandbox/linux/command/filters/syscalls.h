#pragma once

// The calls that a command may make, by family. A name that the architecture lacks is passed over.
//
// Left out, and so answered with ENOSYS: io_uring, bpf, perf_event_open, userfaultfd, the keyrings,
// file handles, fanotify, modules, kexec, swap, quotas, clocks and modify_ldt. So is clone3, whose
// flags lie in memory where a filter cannot see them; C libraries fall back to clone.

#include <array>

namespace corral::sandbox::filters {

inline constexpr std::array kAllowedFamilies = {
    // Descriptors
    "read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek close "
    "close_range dup dup2 dup3 fcntl ioctl flock pipe pipe2 splice tee vmsplice sendfile "
    "copy_file_range fsync fdatasync sync syncfs sync_file_range fadvise64 readahead",
    // Files: the mounts and Landlock decide which
    "open openat openat2 creat access faccessat faccessat2 stat lstat fstat newfstatat statx "
    "statfs "
    "fstatfs getdents getdents64 getcwd chdir fchdir mkdir mkdirat rmdir link linkat unlink "
    "unlinkat symlink symlinkat readlink readlinkat rename renameat renameat2 mknod mknodat chmod "
    "fchmod fchmodat chown lchown fchown fchownat umask truncate ftruncate fallocate utime utimes "
    "utimensat futimesat getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr setxattr "
    "lsetxattr fsetxattr removexattr lremovexattr fremovexattr",
    // Memory
    "brk mmap munmap mremap mprotect madvise mincore msync mlock mlock2 munlock mlockall "
    "munlockall "
    "membarrier memfd_create pkey_alloc pkey_free pkey_mprotect get_mempolicy set_mempolicy mbind",
    // Processes and threads
    "clone fork vfork execve execveat exit exit_group wait4 waitid getpid getppid gettid getpgid "
    "getpgrp setpgid getsid setsid set_tid_address set_robust_list get_robust_list futex "
    "futex_waitv rseq arch_prctl prctl personality pidfd_open getrlimit setrlimit prlimit64 "
    "getrusage times",
    // Debuggers and sanitizers: the pid namespace keeps them to the sandbox's own processes
    "ptrace process_vm_readv process_vm_writev kcmp",
    // Ids: only one is mapped, and there is no capability to set
    "getuid geteuid getgid getegid getresuid getresgid getgroups setuid setgid setreuid setregid "
    "setresuid setresgid setfsuid setfsgid setgroups capget capset",
    // Signals
    "kill tkill tgkill pidfd_send_signal rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending "
    "rt_sigsuspend rt_sigtimedwait rt_sigqueueinfo rt_tgsigqueueinfo sigaltstack signalfd "
    "signalfd4 "
    "pause restart_syscall",
    // Scheduling
    "sched_yield sched_getaffinity sched_setaffinity sched_getparam sched_setparam sched_getattr "
    "sched_setattr sched_getscheduler sched_setscheduler sched_get_priority_max "
    "sched_get_priority_min sched_rr_get_interval getpriority setpriority ioprio_get ioprio_set "
    "getcpu",
    // Time
    "time gettimeofday clock_gettime clock_getres clock_nanosleep nanosleep alarm getitimer "
    "setitimer timer_create timer_delete timer_settime timer_gettime timer_getoverrun "
    "timerfd_create timerfd_settime timerfd_gettime",
    // Waiting for events
    "poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait "
    "epoll_pwait2 eventfd eventfd2 inotify_init inotify_init1 inotify_add_watch inotify_rm_watch "
    "io_setup io_destroy io_submit io_cancel io_getevents",
    // Sockets; generate.cpp says which kinds can be made
    "bind listen accept accept4 connect shutdown getsockname getpeername getsockopt setsockopt "
    "sendto sendmsg sendmmsg recvfrom recvmsg recvmmsg",
    // System V and POSIX IPC, within the sandbox's own namespace
    "shmget shmat shmdt shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl mq_open "
    "mq_unlink mq_timedsend mq_timedreceive mq_notify mq_getsetattr",
    // Programs that lock themselves in further
    "seccomp landlock_create_ruleset landlock_add_rule landlock_restrict_self unshare",
    // Facts about the machine
    "uname sysinfo getrandom",
};

// Allowed only under --nested.
inline constexpr const char* kNestingFamily = "chroot setns sethostname setdomainname";
inline constexpr const char* kMountFamily =
    "mount umount2 pivot_root open_tree move_mount fsopen fsconfig fsmount fspick mount_setattr";

}  // namespace corral::sandbox::filters
