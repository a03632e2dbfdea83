#include <elf.h>
#include <string.h>

#include "host/arch/arch.h"

// The members of struct pt_regs, in order.
enum {
    R15,
    R14,
    R13,
    R12,
    BP,
    BX,
    R11,
    R10,
    R9,
    R8,
    AX,
    CX,
    DX,
    SI,
    DI,
    ORIG_AX,
    IP,
    CS,
    FLAGS,
    SP,
    SS
};

// clang-format off
#define WHOLE(member) {(member) * 8, 8}
#define LOW(member, bytes) {(member) * 8, bytes}

// "ax" is the whole register, as in struct pt_regs, and not the 16 bits that assembly means by it.
#define LEGACY(name, member) \
    {name, WHOLE(member)}, {"r" name, WHOLE(member)}, {"e" name, LOW(member, 4)}
#define GENERAL(letter, member) \
    LEGACY(letter "x", member), {letter "l", LOW(member, 1)}, {letter "h", {(member) * 8 + 1, 1}}
#define POINTER(name, member) LEGACY(name, member), {name "l", LOW(member, 1)}
#define NUMBERED(name, member) \
    {name, WHOLE(member)}, {name "d", LOW(member, 4)}, {name "w", LOW(member, 2)}, \
    {name "b", LOW(member, 1)}

static const NamedRegister registers[] = {
    GENERAL("a", AX), GENERAL("b", BX), GENERAL("c", CX), GENERAL("d", DX),
    POINTER("si", SI), POINTER("di", DI), POINTER("bp", BP), POINTER("sp", SP),
    NUMBERED("r8", R8), NUMBERED("r9", R9), NUMBERED("r10", R10), NUMBERED("r11", R11),
    NUMBERED("r12", R12), NUMBERED("r13", R13), NUMBERED("r14", R14), NUMBERED("r15", R15),
    LEGACY("ip", IP), {"flags", WHOLE(FLAGS)}, {"rflags", WHOLE(FLAGS)}, {"eflags", WHOLE(FLAGS)},
    {"orig_ax", WHOLE(ORIG_AX)}, {"orig_rax", WHOLE(ORIG_AX)}, {"cs", WHOLE(CS)}, {"ss", WHOLE(SS)},
};

static const Register dwarf_registers[] = {
    WHOLE(AX), WHOLE(DX), WHOLE(CX), WHOLE(BX), WHOLE(SI), WHOLE(DI), WHOLE(BP), WHOLE(SP),
    WHOLE(R8), WHOLE(R9), WHOLE(R10), WHOLE(R11), WHOLE(R12), WHOLE(R13), WHOLE(R14), WHOLE(R15),
};

// From 424 on, a new call takes the same number everywhere.
#define SHARED_SYSCALLS \
    {424, "pidfd_send_signal", 0}, {425, "io_uring_setup", 0}, {426, "io_uring_enter", 0}, \
    {427, "io_uring_register", 0}, {428, "open_tree", 0}, {429, "move_mount", 0}, \
    {430, "fsopen", 0}, {431, "fsconfig", 0}, {432, "fsmount", 0}, {433, "fspick", 0}, \
    {434, "pidfd_open", 0}, {435, "clone3", 0}, {436, "close_range", 0}, {437, "openat2", 0}, \
    {438, "pidfd_getfd", 0}, {439, "faccessat2", 0}, {440, "process_madvise", 0}, \
    {441, "epoll_pwait2", 0}, {442, "mount_setattr", 0}, {443, "quotactl_fd", 0}, \
    {444, "landlock_create_ruleset", 0}, {445, "landlock_add_rule", 0}, \
    {446, "landlock_restrict_self", 0}, {447, "memfd_secret", 0}, {448, "process_mrelease", 0}, \
    {449, "futex_waitv", 0}, {450, "set_mempolicy_home_node", 0}, {451, "cachestat", 0}, \
    {452, "fchmodat2", 0}, {453, "map_shadow_stack", 0}, {454, "futex_wake", 0}, \
    {455, "futex_wait", 0}, {456, "futex_requeue", 0}, {457, "statmount", 0}, \
    {458, "listmount", 0}, {459, "lsm_get_self_attr", 0}, {460, "lsm_set_self_attr", 0}, \
    {461, "lsm_list_modules", 0}, {462, "mseal", 0}, {463, "setxattrat", 0}, \
    {464, "getxattrat", 0}, {465, "listxattrat", 0}, {466, "removexattrat", 0}, \
    {467, "open_tree_attr", 0}, {468, "file_getattr", 0}, {469, "file_setattr", 0}, \
    {470, "listns", 0}, {471, "rseq_slice_yield", 0},

static const Syscall syscalls[] = {
    {0, "read", 0}, {1, "write", 0}, {2, "open", 0}, {3, "close", 0}, {4, "stat", "newstat"},
    {5, "fstat", "newfstat"}, {6, "lstat", "newlstat"}, {7, "poll", 0}, {8, "lseek", 0},
    {9, "mmap", 0}, {10, "mprotect", 0}, {11, "munmap", 0}, {12, "brk", 0},
    {13, "rt_sigaction", 0}, {14, "rt_sigprocmask", 0}, {15, "rt_sigreturn", 0}, {16, "ioctl", 0},
    {17, "pread64", 0}, {18, "pwrite64", 0}, {19, "readv", 0}, {20, "writev", 0},
    {21, "access", 0}, {22, "pipe", 0}, {23, "select", 0}, {24, "sched_yield", 0},
    {25, "mremap", 0}, {26, "msync", 0}, {27, "mincore", 0}, {28, "madvise", 0},
    {29, "shmget", 0}, {30, "shmat", 0}, {31, "shmctl", 0}, {32, "dup", 0}, {33, "dup2", 0},
    {34, "pause", 0}, {35, "nanosleep", 0}, {36, "getitimer", 0}, {37, "alarm", 0},
    {38, "setitimer", 0}, {39, "getpid", 0}, {40, "sendfile", "sendfile64"}, {41, "socket", 0},
    {42, "connect", 0}, {43, "accept", 0}, {44, "sendto", 0}, {45, "recvfrom", 0},
    {46, "sendmsg", 0}, {47, "recvmsg", 0}, {48, "shutdown", 0}, {49, "bind", 0},
    {50, "listen", 0}, {51, "getsockname", 0}, {52, "getpeername", 0}, {53, "socketpair", 0},
    {54, "setsockopt", 0}, {55, "getsockopt", 0}, {56, "clone", 0}, {57, "fork", 0},
    {58, "vfork", 0}, {59, "execve", 0}, {60, "exit", 0}, {61, "wait4", 0}, {62, "kill", 0},
    {63, "uname", "newuname"}, {64, "semget", 0}, {65, "semop", 0}, {66, "semctl", 0},
    {67, "shmdt", 0}, {68, "msgget", 0}, {69, "msgsnd", 0}, {70, "msgrcv", 0}, {71, "msgctl", 0},
    {72, "fcntl", 0}, {73, "flock", 0}, {74, "fsync", 0}, {75, "fdatasync", 0},
    {76, "truncate", 0}, {77, "ftruncate", 0}, {78, "getdents", 0}, {79, "getcwd", 0},
    {80, "chdir", 0}, {81, "fchdir", 0}, {82, "rename", 0}, {83, "mkdir", 0}, {84, "rmdir", 0},
    {85, "creat", 0}, {86, "link", 0}, {87, "unlink", 0}, {88, "symlink", 0}, {89, "readlink", 0},
    {90, "chmod", 0}, {91, "fchmod", 0}, {92, "chown", 0}, {93, "fchown", 0}, {94, "lchown", 0},
    {95, "umask", 0}, {96, "gettimeofday", 0}, {97, "getrlimit", 0}, {98, "getrusage", 0},
    {99, "sysinfo", 0}, {100, "times", 0}, {101, "ptrace", 0}, {102, "getuid", 0},
    {103, "syslog", 0}, {104, "getgid", 0}, {105, "setuid", 0}, {106, "setgid", 0},
    {107, "geteuid", 0}, {108, "getegid", 0}, {109, "setpgid", 0}, {110, "getppid", 0},
    {111, "getpgrp", 0}, {112, "setsid", 0}, {113, "setreuid", 0}, {114, "setregid", 0},
    {115, "getgroups", 0}, {116, "setgroups", 0}, {117, "setresuid", 0}, {118, "getresuid", 0},
    {119, "setresgid", 0}, {120, "getresgid", 0}, {121, "getpgid", 0}, {122, "setfsuid", 0},
    {123, "setfsgid", 0}, {124, "getsid", 0}, {125, "capget", 0}, {126, "capset", 0},
    {127, "rt_sigpending", 0}, {128, "rt_sigtimedwait", 0}, {129, "rt_sigqueueinfo", 0},
    {130, "rt_sigsuspend", 0}, {131, "sigaltstack", 0}, {132, "utime", 0}, {133, "mknod", 0},
    {134, "uselib", 0}, {135, "personality", 0}, {136, "ustat", 0}, {137, "statfs", 0},
    {138, "fstatfs", 0}, {139, "sysfs", 0}, {140, "getpriority", 0}, {141, "setpriority", 0},
    {142, "sched_setparam", 0}, {143, "sched_getparam", 0}, {144, "sched_setscheduler", 0},
    {145, "sched_getscheduler", 0}, {146, "sched_get_priority_max", 0},
    {147, "sched_get_priority_min", 0}, {148, "sched_rr_get_interval", 0}, {149, "mlock", 0},
    {150, "munlock", 0}, {151, "mlockall", 0}, {152, "munlockall", 0}, {153, "vhangup", 0},
    {154, "modify_ldt", 0}, {155, "pivot_root", 0}, {156, "_sysctl", 0}, {157, "prctl", 0},
    {158, "arch_prctl", 0}, {159, "adjtimex", 0}, {160, "setrlimit", 0}, {161, "chroot", 0},
    {162, "sync", 0}, {163, "acct", 0}, {164, "settimeofday", 0}, {165, "mount", 0},
    {166, "umount2", "umount"}, {167, "swapon", 0}, {168, "swapoff", 0}, {169, "reboot", 0},
    {170, "sethostname", 0}, {171, "setdomainname", 0}, {172, "iopl", 0}, {173, "ioperm", 0},
    {174, "create_module", 0}, {175, "init_module", 0}, {176, "delete_module", 0},
    {177, "get_kernel_syms", 0}, {178, "query_module", 0}, {179, "quotactl", 0},
    {180, "nfsservctl", 0}, {181, "getpmsg", 0}, {182, "putpmsg", 0}, {183, "afs_syscall", 0},
    {184, "tuxcall", 0}, {185, "security", 0}, {186, "gettid", 0}, {187, "readahead", 0},
    {188, "setxattr", 0}, {189, "lsetxattr", 0}, {190, "fsetxattr", 0}, {191, "getxattr", 0},
    {192, "lgetxattr", 0}, {193, "fgetxattr", 0}, {194, "listxattr", 0}, {195, "llistxattr", 0},
    {196, "flistxattr", 0}, {197, "removexattr", 0}, {198, "lremovexattr", 0},
    {199, "fremovexattr", 0}, {200, "tkill", 0}, {201, "time", 0}, {202, "futex", 0},
    {203, "sched_setaffinity", 0}, {204, "sched_getaffinity", 0}, {205, "set_thread_area", 0},
    {206, "io_setup", 0}, {207, "io_destroy", 0}, {208, "io_getevents", 0}, {209, "io_submit", 0},
    {210, "io_cancel", 0}, {211, "get_thread_area", 0}, {212, "lookup_dcookie", 0},
    {213, "epoll_create", 0}, {214, "epoll_ctl_old", 0}, {215, "epoll_wait_old", 0},
    {216, "remap_file_pages", 0}, {217, "getdents64", 0}, {218, "set_tid_address", 0},
    {219, "restart_syscall", 0}, {220, "semtimedop", 0}, {221, "fadvise64", 0},
    {222, "timer_create", 0}, {223, "timer_settime", 0}, {224, "timer_gettime", 0},
    {225, "timer_getoverrun", 0}, {226, "timer_delete", 0}, {227, "clock_settime", 0},
    {228, "clock_gettime", 0}, {229, "clock_getres", 0}, {230, "clock_nanosleep", 0},
    {231, "exit_group", 0}, {232, "epoll_wait", 0}, {233, "epoll_ctl", 0}, {234, "tgkill", 0},
    {235, "utimes", 0}, {236, "vserver", 0}, {237, "mbind", 0}, {238, "set_mempolicy", 0},
    {239, "get_mempolicy", 0}, {240, "mq_open", 0}, {241, "mq_unlink", 0},
    {242, "mq_timedsend", 0}, {243, "mq_timedreceive", 0}, {244, "mq_notify", 0},
    {245, "mq_getsetattr", 0}, {246, "kexec_load", 0}, {247, "waitid", 0}, {248, "add_key", 0},
    {249, "request_key", 0}, {250, "keyctl", 0}, {251, "ioprio_set", 0}, {252, "ioprio_get", 0},
    {253, "inotify_init", 0}, {254, "inotify_add_watch", 0}, {255, "inotify_rm_watch", 0},
    {256, "migrate_pages", 0}, {257, "openat", 0}, {258, "mkdirat", 0}, {259, "mknodat", 0},
    {260, "fchownat", 0}, {261, "futimesat", 0}, {262, "newfstatat", 0}, {263, "unlinkat", 0},
    {264, "renameat", 0}, {265, "linkat", 0}, {266, "symlinkat", 0}, {267, "readlinkat", 0},
    {268, "fchmodat", 0}, {269, "faccessat", 0}, {270, "pselect6", 0}, {271, "ppoll", 0},
    {272, "unshare", 0}, {273, "set_robust_list", 0}, {274, "get_robust_list", 0},
    {275, "splice", 0}, {276, "tee", 0}, {277, "sync_file_range", 0}, {278, "vmsplice", 0},
    {279, "move_pages", 0}, {280, "utimensat", 0}, {281, "epoll_pwait", 0}, {282, "signalfd", 0},
    {283, "timerfd_create", 0}, {284, "eventfd", 0}, {285, "fallocate", 0},
    {286, "timerfd_settime", 0}, {287, "timerfd_gettime", 0}, {288, "accept4", 0},
    {289, "signalfd4", 0}, {290, "eventfd2", 0}, {291, "epoll_create1", 0}, {292, "dup3", 0},
    {293, "pipe2", 0}, {294, "inotify_init1", 0}, {295, "preadv", 0}, {296, "pwritev", 0},
    {297, "rt_tgsigqueueinfo", 0}, {298, "perf_event_open", 0}, {299, "recvmmsg", 0},
    {300, "fanotify_init", 0}, {301, "fanotify_mark", 0}, {302, "prlimit64", 0},
    {303, "name_to_handle_at", 0}, {304, "open_by_handle_at", 0}, {305, "clock_adjtime", 0},
    {306, "syncfs", 0}, {307, "sendmmsg", 0}, {308, "setns", 0}, {309, "getcpu", 0},
    {310, "process_vm_readv", 0}, {311, "process_vm_writev", 0}, {312, "kcmp", 0},
    {313, "finit_module", 0}, {314, "sched_setattr", 0}, {315, "sched_getattr", 0},
    {316, "renameat2", 0}, {317, "seccomp", 0}, {318, "getrandom", 0}, {319, "memfd_create", 0},
    {320, "kexec_file_load", 0}, {321, "bpf", 0}, {322, "execveat", 0}, {323, "userfaultfd", 0},
    {324, "membarrier", 0}, {325, "mlock2", 0}, {326, "copy_file_range", 0}, {327, "preadv2", 0},
    {328, "pwritev2", 0}, {329, "pkey_mprotect", 0}, {330, "pkey_alloc", 0},
    {331, "pkey_free", 0}, {332, "statx", 0}, {333, "io_pgetevents", 0}, {334, "rseq", 0},
    {335, "uretprobe", 0}, {336, "uprobe", 0},
    SHARED_SYSCALLS
};

static const Syscall compat_syscalls[] = {
    {0, "restart_syscall", 0}, {1, "exit", 0}, {2, "fork", 0}, {3, "read", 0}, {4, "write", 0},
    {5, "open", 0}, {6, "close", 0}, {7, "waitpid", 0}, {8, "creat", 0}, {9, "link", 0},
    {10, "unlink", 0}, {11, "execve", 0}, {12, "chdir", 0}, {13, "time", 0}, {14, "mknod", 0},
    {15, "chmod", 0}, {16, "lchown", 0}, {17, "break", 0}, {18, "oldstat", 0}, {19, "lseek", 0},
    {20, "getpid", 0}, {21, "mount", 0}, {22, "umount", 0}, {23, "setuid", 0}, {24, "getuid", 0},
    {25, "stime", 0}, {26, "ptrace", 0}, {27, "alarm", 0}, {28, "oldfstat", 0}, {29, "pause", 0},
    {30, "utime", 0}, {31, "stty", 0}, {32, "gtty", 0}, {33, "access", 0}, {34, "nice", 0},
    {35, "ftime", 0}, {36, "sync", 0}, {37, "kill", 0}, {38, "rename", 0}, {39, "mkdir", 0},
    {40, "rmdir", 0}, {41, "dup", 0}, {42, "pipe", 0}, {43, "times", 0}, {44, "prof", 0},
    {45, "brk", 0}, {46, "setgid", 0}, {47, "getgid", 0}, {48, "signal", 0}, {49, "geteuid", 0},
    {50, "getegid", 0}, {51, "acct", 0}, {52, "umount2", 0}, {53, "lock", 0}, {54, "ioctl", 0},
    {55, "fcntl", 0}, {56, "mpx", 0}, {57, "setpgid", 0}, {58, "ulimit", 0},
    {59, "oldolduname", 0}, {60, "umask", 0}, {61, "chroot", 0}, {62, "ustat", 0},
    {63, "dup2", 0}, {64, "getppid", 0}, {65, "getpgrp", 0}, {66, "setsid", 0},
    {67, "sigaction", 0}, {68, "sgetmask", 0}, {69, "ssetmask", 0}, {70, "setreuid", 0},
    {71, "setregid", 0}, {72, "sigsuspend", 0}, {73, "sigpending", 0}, {74, "sethostname", 0},
    {75, "setrlimit", 0}, {76, "getrlimit", 0}, {77, "getrusage", 0}, {78, "gettimeofday", 0},
    {79, "settimeofday", 0}, {80, "getgroups", 0}, {81, "setgroups", 0}, {82, "select", 0},
    {83, "symlink", 0}, {84, "oldlstat", 0}, {85, "readlink", 0}, {86, "uselib", 0},
    {87, "swapon", 0}, {88, "reboot", 0}, {89, "readdir", 0}, {90, "mmap", 0}, {91, "munmap", 0},
    {92, "truncate", 0}, {93, "ftruncate", 0}, {94, "fchmod", 0}, {95, "fchown", 0},
    {96, "getpriority", 0}, {97, "setpriority", 0}, {98, "profil", 0}, {99, "statfs", 0},
    {100, "fstatfs", 0}, {101, "ioperm", 0}, {102, "socketcall", 0}, {103, "syslog", 0},
    {104, "setitimer", 0}, {105, "getitimer", 0}, {106, "stat", 0}, {107, "lstat", 0},
    {108, "fstat", 0}, {109, "olduname", 0}, {110, "iopl", 0}, {111, "vhangup", 0},
    {112, "idle", 0}, {113, "vm86old", 0}, {114, "wait4", 0}, {115, "swapoff", 0},
    {116, "sysinfo", 0}, {117, "ipc", 0}, {118, "fsync", 0}, {119, "sigreturn", 0},
    {120, "clone", 0}, {121, "setdomainname", 0}, {122, "uname", 0}, {123, "modify_ldt", 0},
    {124, "adjtimex", 0}, {125, "mprotect", 0}, {126, "sigprocmask", 0},
    {127, "create_module", 0}, {128, "init_module", 0}, {129, "delete_module", 0},
    {130, "get_kernel_syms", 0}, {131, "quotactl", 0}, {132, "getpgid", 0}, {133, "fchdir", 0},
    {134, "bdflush", 0}, {135, "sysfs", 0}, {136, "personality", 0}, {137, "afs_syscall", 0},
    {138, "setfsuid", 0}, {139, "setfsgid", 0}, {140, "_llseek", 0}, {141, "getdents", 0},
    {142, "_newselect", 0}, {143, "flock", 0}, {144, "msync", 0}, {145, "readv", 0},
    {146, "writev", 0}, {147, "getsid", 0}, {148, "fdatasync", 0}, {149, "_sysctl", 0},
    {150, "mlock", 0}, {151, "munlock", 0}, {152, "mlockall", 0}, {153, "munlockall", 0},
    {154, "sched_setparam", 0}, {155, "sched_getparam", 0}, {156, "sched_setscheduler", 0},
    {157, "sched_getscheduler", 0}, {158, "sched_yield", 0}, {159, "sched_get_priority_max", 0},
    {160, "sched_get_priority_min", 0}, {161, "sched_rr_get_interval", 0}, {162, "nanosleep", 0},
    {163, "mremap", 0}, {164, "setresuid", 0}, {165, "getresuid", 0}, {166, "vm86", 0},
    {167, "query_module", 0}, {168, "poll", 0}, {169, "nfsservctl", 0}, {170, "setresgid", 0},
    {171, "getresgid", 0}, {172, "prctl", 0}, {173, "rt_sigreturn", 0}, {174, "rt_sigaction", 0},
    {175, "rt_sigprocmask", 0}, {176, "rt_sigpending", 0}, {177, "rt_sigtimedwait", 0},
    {178, "rt_sigqueueinfo", 0}, {179, "rt_sigsuspend", 0}, {180, "pread64", 0},
    {181, "pwrite64", 0}, {182, "chown", 0}, {183, "getcwd", 0}, {184, "capget", 0},
    {185, "capset", 0}, {186, "sigaltstack", 0}, {187, "sendfile", 0}, {188, "getpmsg", 0},
    {189, "putpmsg", 0}, {190, "vfork", 0}, {191, "ugetrlimit", 0}, {192, "mmap2", 0},
    {193, "truncate64", 0}, {194, "ftruncate64", 0}, {195, "stat64", 0}, {196, "lstat64", 0},
    {197, "fstat64", 0}, {198, "lchown32", 0}, {199, "getuid32", 0}, {200, "getgid32", 0},
    {201, "geteuid32", 0}, {202, "getegid32", 0}, {203, "setreuid32", 0}, {204, "setregid32", 0},
    {205, "getgroups32", 0}, {206, "setgroups32", 0}, {207, "fchown32", 0},
    {208, "setresuid32", 0}, {209, "getresuid32", 0}, {210, "setresgid32", 0},
    {211, "getresgid32", 0}, {212, "chown32", 0}, {213, "setuid32", 0}, {214, "setgid32", 0},
    {215, "setfsuid32", 0}, {216, "setfsgid32", 0}, {217, "pivot_root", 0}, {218, "mincore", 0},
    {219, "madvise", 0}, {220, "getdents64", 0}, {221, "fcntl64", 0}, {224, "gettid", 0},
    {225, "readahead", 0}, {226, "setxattr", 0}, {227, "lsetxattr", 0}, {228, "fsetxattr", 0},
    {229, "getxattr", 0}, {230, "lgetxattr", 0}, {231, "fgetxattr", 0}, {232, "listxattr", 0},
    {233, "llistxattr", 0}, {234, "flistxattr", 0}, {235, "removexattr", 0},
    {236, "lremovexattr", 0}, {237, "fremovexattr", 0}, {238, "tkill", 0}, {239, "sendfile64", 0},
    {240, "futex", 0}, {241, "sched_setaffinity", 0}, {242, "sched_getaffinity", 0},
    {243, "set_thread_area", 0}, {244, "get_thread_area", 0}, {245, "io_setup", 0},
    {246, "io_destroy", 0}, {247, "io_getevents", 0}, {248, "io_submit", 0},
    {249, "io_cancel", 0}, {250, "fadvise64", 0}, {252, "exit_group", 0},
    {253, "lookup_dcookie", 0}, {254, "epoll_create", 0}, {255, "epoll_ctl", 0},
    {256, "epoll_wait", 0}, {257, "remap_file_pages", 0}, {258, "set_tid_address", 0},
    {259, "timer_create", 0}, {260, "timer_settime", 0}, {261, "timer_gettime", 0},
    {262, "timer_getoverrun", 0}, {263, "timer_delete", 0}, {264, "clock_settime", 0},
    {265, "clock_gettime", 0}, {266, "clock_getres", 0}, {267, "clock_nanosleep", 0},
    {268, "statfs64", 0}, {269, "fstatfs64", 0}, {270, "tgkill", 0}, {271, "utimes", 0},
    {272, "fadvise64_64", 0}, {273, "vserver", 0}, {274, "mbind", 0}, {275, "get_mempolicy", 0},
    {276, "set_mempolicy", 0}, {277, "mq_open", 0}, {278, "mq_unlink", 0},
    {279, "mq_timedsend", 0}, {280, "mq_timedreceive", 0}, {281, "mq_notify", 0},
    {282, "mq_getsetattr", 0}, {283, "kexec_load", 0}, {284, "waitid", 0}, {286, "add_key", 0},
    {287, "request_key", 0}, {288, "keyctl", 0}, {289, "ioprio_set", 0}, {290, "ioprio_get", 0},
    {291, "inotify_init", 0}, {292, "inotify_add_watch", 0}, {293, "inotify_rm_watch", 0},
    {294, "migrate_pages", 0}, {295, "openat", 0}, {296, "mkdirat", 0}, {297, "mknodat", 0},
    {298, "fchownat", 0}, {299, "futimesat", 0}, {300, "fstatat64", 0}, {301, "unlinkat", 0},
    {302, "renameat", 0}, {303, "linkat", 0}, {304, "symlinkat", 0}, {305, "readlinkat", 0},
    {306, "fchmodat", 0}, {307, "faccessat", 0}, {308, "pselect6", 0}, {309, "ppoll", 0},
    {310, "unshare", 0}, {311, "set_robust_list", 0}, {312, "get_robust_list", 0},
    {313, "splice", 0}, {314, "sync_file_range", 0}, {315, "tee", 0}, {316, "vmsplice", 0},
    {317, "move_pages", 0}, {318, "getcpu", 0}, {319, "epoll_pwait", 0}, {320, "utimensat", 0},
    {321, "signalfd", 0}, {322, "timerfd_create", 0}, {323, "eventfd", 0}, {324, "fallocate", 0},
    {325, "timerfd_settime", 0}, {326, "timerfd_gettime", 0}, {327, "signalfd4", 0},
    {328, "eventfd2", 0}, {329, "epoll_create1", 0}, {330, "dup3", 0}, {331, "pipe2", 0},
    {332, "inotify_init1", 0}, {333, "preadv", 0}, {334, "pwritev", 0},
    {335, "rt_tgsigqueueinfo", 0}, {336, "perf_event_open", 0}, {337, "recvmmsg", 0},
    {338, "fanotify_init", 0}, {339, "fanotify_mark", 0}, {340, "prlimit64", 0},
    {341, "name_to_handle_at", 0}, {342, "open_by_handle_at", 0}, {343, "clock_adjtime", 0},
    {344, "syncfs", 0}, {345, "sendmmsg", 0}, {346, "setns", 0}, {347, "process_vm_readv", 0},
    {348, "process_vm_writev", 0}, {349, "kcmp", 0}, {350, "finit_module", 0},
    {351, "sched_setattr", 0}, {352, "sched_getattr", 0}, {353, "renameat2", 0},
    {354, "seccomp", 0}, {355, "getrandom", 0}, {356, "memfd_create", 0}, {357, "bpf", 0},
    {358, "execveat", 0}, {359, "socket", 0}, {360, "socketpair", 0}, {361, "bind", 0},
    {362, "connect", 0}, {363, "listen", 0}, {364, "accept4", 0}, {365, "getsockopt", 0},
    {366, "setsockopt", 0}, {367, "getsockname", 0}, {368, "getpeername", 0}, {369, "sendto", 0},
    {370, "sendmsg", 0}, {371, "recvfrom", 0}, {372, "recvmsg", 0}, {373, "shutdown", 0},
    {374, "userfaultfd", 0}, {375, "membarrier", 0}, {376, "mlock2", 0},
    {377, "copy_file_range", 0}, {378, "preadv2", 0}, {379, "pwritev2", 0},
    {380, "pkey_mprotect", 0}, {381, "pkey_alloc", 0}, {382, "pkey_free", 0}, {383, "statx", 0},
    {384, "arch_prctl", 0}, {385, "io_pgetevents", 0}, {386, "rseq", 0}, {393, "semget", 0},
    {394, "semctl", 0}, {395, "shmget", 0}, {396, "shmctl", 0}, {397, "shmat", 0},
    {398, "shmdt", 0}, {399, "msgget", 0}, {400, "msgsnd", 0}, {401, "msgrcv", 0},
    {402, "msgctl", 0}, {403, "clock_gettime64", 0}, {404, "clock_settime64", 0},
    {405, "clock_adjtime64", 0}, {406, "clock_getres_time64", 0},
    {407, "clock_nanosleep_time64", 0}, {408, "timer_gettime64", 0}, {409, "timer_settime64", 0},
    {410, "timerfd_gettime64", 0}, {411, "timerfd_settime64", 0}, {412, "utimensat_time64", 0},
    {413, "pselect6_time64", 0}, {414, "ppoll_time64", 0}, {416, "io_pgetevents_time64", 0},
    {417, "recvmmsg_time64", 0}, {418, "mq_timedsend_time64", 0},
    {419, "mq_timedreceive_time64", 0}, {420, "semtimedop_time64", 0},
    {421, "rt_sigtimedwait_time64", 0}, {422, "futex_time64", 0},
    {423, "sched_rr_get_interval_time64", 0},
    SHARED_SYSCALLS
};
// clang-format on

static bool is_among(const char *bytes, uint8_t byte) {
    return byte && strchr(bytes, byte);
}

static bool may_refuse_uprobe(const uint8_t code[LONGEST_INSTRUCTION]) {
    static const char doubtful[] =
        "\xf0\x26\x2e\x36\x3e" // lock, and segment overrides
        "\xc4\xc5\x62"         // AVX: older kernels take its opcodes for those below
        "\x6c\x6d\x6e\x6f\xe4\xe5\xe6\xe7\xec\xed\xee\xef" // ports
        "\xcc\xcd\xce\xcf\xf1\xf4\xfa\xfb\x8e"             // interrupts, and loading a segment
        "\x06\x07\x0e\x16\x17\x1e\x1f\x27\x2f\x37\x3f\x60\x61\x82\x9a\xd4\xd5\xd6\xea"; // invalid
    enum { REX = 0x40, REX_BITS = 0xf };
    size_t at = 0;
    while (at < LONGEST_INSTRUCTION - 1 &&
           (is_among("\x64\x65\x66\x67\xf2\xf3", code[at]) || (code[at] & ~REX_BITS) == REX))
        at++;
    return is_among(doubtful, code[at]);
}

const Arch arch_x86_64 = {
    .name = "x86_64",
    .elf_machine = EM_X86_64,
    .registers = registers,
    .register_count = COUNT_OF(registers),
    .arguments = {WHOLE(DI), WHOLE(SI), WHOLE(DX), WHOLE(CX), WHOLE(R8), WHOLE(R9)},
    .argument_count = 6,
    .go_arguments = {WHOLE(AX), WHOLE(BX), WHOLE(CX), WHOLE(DI), WHOLE(SI), WHOLE(R8), WHOLE(R9),
                     WHOLE(R10), WHOLE(R11)},
    .go_argument_count = 9,
    .float_argument_count = 8,
    .dwarf_registers = dwarf_registers,
    .dwarf_register_count = COUNT_OF(dwarf_registers),
    .first_stack_argument = 8,
    .result = WHOLE(AX),
    .instruction_pointer = WHOLE(IP),
    .stack_pointer = WHOLE(SP),
    .syscall_number = WHOLE(ORIG_AX),
    .syscall_arguments = {WHOLE(DI), WHOLE(SI), WHOLE(DX), WHOLE(R10), WHOLE(R8), WHOLE(R9)},
    .compat_syscall_arguments = {WHOLE(BX), WHOLE(CX), WHOLE(DX), WHOLE(SI), WHOLE(DI), WHOLE(BP)},
    .compat_member = "status",
    .compat_mask = 2,                           // TS_COMPAT
    .first_kernel_address = 0xff00000000000000, // with five levels of page tables
    .kernel_stack_size = 32768,                 // with KASAN
    .relocations = {R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT, R_X86_64_IRELATIVE},
    .may_refuse_uprobe = may_refuse_uprobe,
    .syscalls = {syscalls, COUNT_OF(syscalls)},
    .compat_syscalls = {compat_syscalls, COUNT_OF(compat_syscalls)},
};
