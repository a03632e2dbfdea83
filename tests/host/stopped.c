#include "tests/host/stopped.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BREAKPOINT = 0xcc };

static void wait_for_trap(int pid) {
    int status = 0;
    require(waitpid(pid, &status, 0) == pid && WIFSTOPPED(status) && WSTOPSIG(status) == SIGTRAP);
}

static uint64_t peek(int pid, uint64_t address) {
    errno = 0;
    long word = ptrace(PTRACE_PEEKDATA, pid, address, NULL);
    assert_int_equal(errno, 0);
    return (uint64_t)word;
}

Stopped stop_at(Bench *bench, const char *path, uint64_t file_offset) {
    if (bench->child > 0) {
        kill(bench->child, SIGKILL);
        waitpid(bench->child, NULL, 0);
    }
    Stopped stopped = {.pid = bench->child = fork()};
    require(stopped.pid >= 0);
    if (stopped.pid == 0) {
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        execl(path, path, NULL);
        _exit(1);
    }
    wait_for_trap(stopped.pid);
    // The program's code is the first mapping that can run: "start-end r-xp offset".
    const char *mapping = shell(bench, "grep -m 1 r-xp /proc/%d/maps", stopped.pid);
    const char *offset = strstr(mapping, "r-xp ");
    require(offset);
    stopped.address = hex(mapping) - hex(offset + strlen("r-xp ")) + file_offset;
    assert_int_equal(ptrace(PTRACE_POKEDATA, stopped.pid, stopped.address,
                            (peek(stopped.pid, stopped.address) & ~0xffUL) | BREAKPOINT),
                     0);
    assert_int_equal(ptrace(PTRACE_CONT, stopped.pid, NULL, NULL), 0);
    wait_for_trap(stopped.pid);
    assert_int_equal(ptrace(PTRACE_GETREGS, stopped.pid, NULL, &stopped.registers), 0);
    assert_int_equal(stopped.registers.rip - 1, stopped.address);
    return stopped;
}

static uint64_t register_value(const Stopped *stopped, Register place) {
    uint64_t value = 0;
    memcpy(&value, (const char *)&stopped->registers + place.offset, place.size);
    return value;
}

int64_t stopped_value(const Stopped *stopped, const Operand *operand) {
    if (operand->problem)
        fail_msg("%s", operand->problem);
    uint64_t value = register_value(stopped, operand->base) +
                     register_value(stopped, operand->index) * operand->scale +
                     (uint64_t)operand->displacement +
                     (operand->is_probe_relative ? stopped->address : 0);
    if (operand->is_in_memory)
        value = peek(stopped->pid, value);
    unsigned spare_bits = operand->size ? 64 - operand->size * 8 : 0;
    value <<= spare_bits;
    return operand->is_signed ? (int64_t)value >> spare_bits : (int64_t)(value >> spare_bits);
}
