"""How the kernel shows a system call, and a thread that waits in one, on either processor."""

from harness.places import IS_ARM64

# The start of /proc/PID/syscall. On arm64, pause() is a ppoll() of nothing.
READ, PREAD, OPENAT, FUTEX, PPOLL, PAUSE = (
    ("63 ", "67 ", "56 ", "98 ", "73 ", "73 0x0 0x0 0x0 ") if IS_ARM64
    else ("0 ", "17 ", "257 ", "202 ", "271 ", "34 "))
READ_OF_INPUT = f"{READ}0x0 "
# A part of /proc/PID/wchan.
PAUSE_FUNCTION = "poll" if IS_ARM64 else "pause"
# How the names of the kernel's functions for system calls begin.
SYS = "__arm64_sys_" if IS_ARM64 else "__x64_sys_"
# The frame that every system call has in a kernel stack.
DISPATCHER = "do_el0_svc" if IS_ARM64 else "do_syscall_64"
