// For the tables of system calls alone.
#pragma once

// clang-format off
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
// clang-format on
