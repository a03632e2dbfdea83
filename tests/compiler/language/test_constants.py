"""The constants of the system's headers have the values that Python and the C compiler see."""

import errno
import fcntl
import mmap
import os
import resource
import signal
import socket
import stat

from harness import run, spawn


def values_in_useq(names):
    program = "".join(f'printf("%lld\\n", {name});' for name in names)
    return dict(zip(names, map(int, run("-q", "-e", f"begin {{ {program} }}").stdout.split())))


def test_constants_are_those_of_python():
    wanted = {name: number for number, name in errno.errorcode.items()}
    for module, names in [
            (socket, "AF_INET6 AF_VSOCK IPPROTO_ICMPV6 IPPROTO_UDP SO_REUSEPORT TCP_KEEPIDLE "
                     "MSG_NOSIGNAL SOCK_CLOEXEC SOCK_DGRAM IP_TTL IPV6_V6ONLY NETLINK_ROUTE"),
            (os, "O_DIRECT O_TMPFILE SEEK_HOLE SCHED_BATCH WNOHANG POSIX_FADV_DONTNEED"),
            (signal, "SIGIOT SIGPOLL"), (stat, "S_IFSOCK"), (mmap, "MAP_ANONYMOUS MADV_FREE"),
            (fcntl, "F_SETLKW F_OFD_SETLK LOCK_NB"), (resource, "RLIMIT_NOFILE")]:
        wanted |= {name: getattr(module, name) for name in names.split()}
    assert values_in_useq(list(wanted)) == wanted


def test_constants_are_those_of_the_c_library(tmp_path):
    names = ("DT_REG DT_FIFO ICMP_ECHO ICMP_DEST_UNREACH AT_FDCWD EPOLLET SYS_openat __NR_read "
             "FIONREAD ETH_P_IPV6 INT_MIN LONG_MAX").split()
    headers = ("dirent fcntl limits stdio net/ethernet netinet/ip_icmp sys/epoll sys/ioctl "
               "sys/syscall")
    (tmp_path / "values.c").write_text(
        "".join(f"#include <{header}.h>\n" for header in headers.split()) + "int main(void) {"
        + "".join(f'printf("%lld\\n", (long long){name});' for name in names) + "}")
    spawn(["cc", "-o", tmp_path / "values", tmp_path / "values.c"])
    assert values_in_useq(names) == dict(
        zip(names, map(int, spawn([tmp_path / "values"]).stdout.split())))


def test_a_constant_can_size_an_array_and_a_script_can_hide_one():
    output = run("-q", "-e", "struct s { char name[IFNAMSIZ]; } enum { DT_REG = 99 } "
                 "begin { print((sizeof(struct s), DT_REG + 0, ICMPV6_ECHO_REQUEST)); }")
    assert output.stdout == "(16, 99, 128)\n"


def test_a_misspelt_constant_is_corrected():
    assert "did you mean `ICMP_ECHO`?" in run("-e", "begin { print(ICMP_ECOH) }", status=1).stderr


def test_an_argument_can_be_read_from_an_offset():
    output = run("-q", "-e", "begin { $n = 2; print((str($1 + 3), str(1 + $2), str($1 + 1, $n), "
                 "str($1 + 30))); }", "abcdef", "12345")
    assert output.stdout == "(def, 2345, bc, )\n"
