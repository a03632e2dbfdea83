// Functions that end in every way that one can. `exits MODE [wait]` calls one of them ROUNDS times,
// and reports the sum of the results and the shortest and longest call by its own clock. A result
// is the round's number, and each call sleeps for a millisecond. With `wait` it prints "ready" and
// reads a byte before the calls, and prints "done" and reads another after them.
#include <dlfcn.h>
#include <linux/seccomp.h>
#include <setjmp.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <ucontext.h>

#include <algorithm>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>

extern "C" {
#include "../workload.h"
}

#define KEPT extern "C" __attribute__((noipa))

enum { ROUNDS = 10, DEEP = 500 };

static void nap() {
    usleep(1000);
}

KEPT long leaf(long round) {
    nap();
    return round;
}

KEPT long by_tail(long round) {
    return leaf(round);
}

KEPT long by_two_tails(long round) {
    return by_tail(round);
}

static long (*volatile chosen)(long) = leaf;

KEPT long by_pointer(long round) {
    return chosen(round);
}

extern "C" long relay(long round); // in librelay.so, which jumps on to libsleeper.so

KEPT long by_library(long round) {
    return relay(round);
}

// It is called both directly and through a pointer.
KEPT long as_callback(long round) {
    return relay(round);
}

static long (*volatile callback)(long) = as_callback;

KEPT long odd(long depth, long round);

KEPT long even(long depth, long round) {
    return depth ? odd(depth - 1, round) : leaf(round);
}

KEPT long odd(long depth, long round) {
    return even(depth - 1, round);
}

KEPT __attribute__((cold)) void complain() {
    nap();
}

KEPT long in_cold_part(long round) {
    if (round % 2) {
        complain();
        return leaf(round + 1) - 1;
    }
    return leaf(round - 1) + 1;
}

KEPT long by_table(long round) {
    switch (round) {
    case 0:
        return leaf(3) - 3;
    case 1:
        return leaf(1);
    case 2:
        return leaf(4) / 2;
    case 3:
        return leaf(1) * 3;
    case 4:
        return leaf(5) ^ 1;
    case 5:
        return leaf(2) + 3;
    default:
        return leaf(round);
    }
}

KEPT long throws(long round) {
    nap();
    if (round % 2)
        throw std::runtime_error("odd");
    return round;
}

KEPT long catches(long round) {
    try {
        return throws(round);
    } catch (const std::exception &) {
        return round;
    }
}

static jmp_buf landing;

KEPT long leaps(long round) {
    nap();
    if (round % 2)
        _longjmp(landing, 1); // NOLINT(cert-err52-cpp)
    return round;
}

static ucontext_t home, away;

KEPT long yields(long round) {
    swapcontext(&home, &away);
    return round;
}

static void sleep_for_others() {
    for (;;) {
        nap();
        swapcontext(&away, &home);
    }
}

// It is entered on a thread that then exits, and returns on the first one.
KEPT long migrates(long round) {
    swapcontext(&away, &home);
    nap();
    return round;
}

static long migrate(long round) {
    static char stack[1 << 16];
    static long value;
    value = round;
    getcontext(&away);
    away.uc_stack = {stack, 0, sizeof stack};
    away.uc_link = &home;
    makecontext(&away, [] { value = migrates(value); }, 0);
    std::thread([] { swapcontext(&home, &away); }).join();
    swapcontext(&home, &away);
    return value;
}

KEPT long recurses(long depth, long round) {
    long result = depth ? recurses(depth - 1, round) : leaf(round);
    __asm__ volatile("" : "+r"(result));
    return result;
}

// The bytes of its table would decode as returns, and it adds them to its result.
extern "C" long holds_data(long round);
// Its first instruction is the top of a loop.
extern "C" long counts_down(long turns, long round);
extern "C" long starts_with_vzeroupper(long round);
// It calls `pops`, which takes an argument off the stack as it returns.
extern "C" long pushes(long round);
extern "C" void only_returns();
#ifdef __aarch64__
// Here a load from a label is what some kernels run wrongly, and no function pops its arguments.
__asm__(R"(
    .text
    .globl holds_data, counts_down, starts_with_vzeroupper, pushes, only_returns
    .type holds_data, @function
holds_data:
    .cfi_startproc
    stp x29, x30, [sp, -16]!
    .cfi_def_cfa_offset 16
    .cfi_offset 29, -16
    .cfi_offset 30, -8
    bl leaf
    adr x1, 2f
    br x1
1:  .word 0xd65f03c0
2:  ldr w1, 1b
    movz w2, 0x03c0
    movk w2, 0xd65f, lsl 16
    sub w1, w1, w2
    add x0, x0, x1
    ldp x29, x30, [sp], 16
    .cfi_def_cfa_offset 0
    .cfi_restore 29
    .cfi_restore 30
    ret
    .cfi_endproc
    .size holds_data, . - holds_data
    .type counts_down, @function
counts_down:
    .cfi_startproc
    subs x0, x0, 1
    b.ne counts_down
    mov x0, x1
    b leaf
    .cfi_endproc
    .size counts_down, . - counts_down
    .type pushes, @function
pushes:
    stp x29, x30, [sp, -16]!
    bl pops
    ldp x29, x30, [sp], 16
    ret
    .size pushes, . - pushes
    .type pops, @function
pops:
    stp x29, x30, [sp, -16]!
    bl leaf
    ldp x29, x30, [sp], 16
    ret
    .size pops, . - pops
    .type only_returns, @function
only_returns:
    ret
    .size only_returns, . - only_returns
    .type starts_with_vzeroupper, @function
starts_with_vzeroupper:
    ldr w1, holds_data
    ret
    .size starts_with_vzeroupper, . - starts_with_vzeroupper
)");
#else
__asm__(R"(
    .text
    .globl holds_data, counts_down, starts_with_vzeroupper, pushes, only_returns
    .type holds_data, @function
holds_data:
    .cfi_startproc
    push %rdi
    .cfi_adjust_cfa_offset 8
    call leaf
    lea 2f(%rip), %rdx
    jmp *%rdx
1:  .byte 0xc3, 0xc3, 0xc3, 0xc3
2:  movl 1b(%rip), %edx
    sub $0xc3c3c3c3, %edx
    add %rdx, %rax
    pop %rdi
    .cfi_adjust_cfa_offset -8
    ret
    .cfi_endproc
    .size holds_data, . - holds_data
    .type counts_down, @function
counts_down:
    .cfi_startproc
    dec %rdi
    jnz counts_down
    mov %rsi, %rdi
    jmp leaf
    .cfi_endproc
    .size counts_down, . - counts_down
    .type pushes, @function
pushes:
    push %rdi
    call pops
    ret
    .size pushes, . - pushes
    .type pops, @function
pops:
    push %rdi
    call leaf
    pop %rdi
    pop %rcx
    add $8, %rsp
    push %rcx
    ret
    .size pops, . - pops
    .type only_returns, @function
only_returns:
    ret
    .size only_returns, . - only_returns
    .type starts_with_vzeroupper, @function
starts_with_vzeroupper:
    vzeroupper
    ret
    .size starts_with_vzeroupper, . - starts_with_vzeroupper
)");
#endif

// It is called only through a pointer, and ends by jumping through another.
KEPT long unreachable_end(long round) {
    return chosen(round);
}

KEPT int fails(long round) {
    return round < ROUNDS ? -1 : 0;
}

KEPT int fails_badly(long round) {
    return round < ROUNDS ? -100000 : 0;
}

KEPT short narrow(long wide) {
    return static_cast<short>(wide);
}

KEPT double halves(long round) {
    return static_cast<double>(round) / 2;
}

KEPT long forks() {
    long child = fork();
    __asm__ volatile("" : "+r"(child));
    return child;
}

KEPT void never_ends() {
    for (;;)
        pause();
}

// Each result is used after its call, so that the call is not itself a tail call.
#define MODE(name, call)                                                                           \
    {name, [](long round) {                                                                        \
         long result = (call);                                                                     \
         __asm__ volatile("" : "+r"(result));                                                      \
         return result;                                                                            \
     }}

static long try_throwing(long round) {
    try {
        return throws(round);
    } catch (const std::exception &) {
        return 0;
    }
}

static long try_leaping(long round) {
    return _setjmp(landing) ? 0 : leaps(round); // NOLINT(cert-err52-cpp)
}

static long load_by_runpath(long round) {
    void *library = dlopen("libunlinked.so", RTLD_NOW);
    return library && dlsym(RTLD_NEXT, "puts") ? round : -1;
}

static long fork_and_wait(long round) {
    if (forks() == 0)
        _exit(0);
    wait(nullptr);
    return round;
}

static void step(bool waits, const char *word) {
    char byte = 0;
    if (waits && (dprintf(STDOUT_FILENO, "%s\n", word) < 0 || read(STDIN_FILENO, &byte, 1) < 0))
        err(1, "cannot wait");
}

static void run_confined() {
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) != 0)
        err(1, "seccomp");
    syscall(SYS_exit, fails(0) + 1);
}

int main(int argc, char **argv) {
    need_arguments(argc, 1, "exits MODE [wait]");
    static char stack[1 << 16];
    getcontext(&away);
    away.uc_stack = {stack, 0, sizeof stack};
    makecontext(&away, sleep_for_others, 0);
    const std::map<std::string, long (*)(long)> modes = {
        MODE("by_tail", by_tail(round)),
        MODE("by_two_tails", by_two_tails(round)),
        MODE("by_pointer", by_pointer(round)),
        MODE("by_library", by_library(round)),
        MODE("as_callback", round % 2 ? callback(round) : as_callback(round)),
        MODE("migrates", migrate(round)),
        MODE("pops", pushes(round)),
        MODE("only_returns", (only_returns(), round)),
        MODE("even", even(4, round)),
        MODE("in_cold_part", in_cold_part(round)),
        MODE("by_table", by_table(round)),
        MODE("catches", catches(round)),
        MODE("throws", try_throwing(round)),
        MODE("leaps", try_leaping(round)),
        MODE("yields", yields(round)),
        MODE("recurses", recurses(DEEP - 1, round)),
        MODE("holds_data", holds_data(round)),
        MODE("counts_down", counts_down(7, round)),
        {"unreachable_end", unreachable_end},
        MODE("results", fails(round) + fails_badly(round) + narrow(0x1234fffe)),
        MODE("loads", load_by_runpath(round)),
        MODE("forks", fork_and_wait(round)),
        MODE("confined", (run_confined(), round)),
        MODE("never_ends", (try_throwing(1), never_ends(), round)),
    };
    step(argc > 2, "ready");
    long sum = 0, shortest = INT64_MAX, longest = 0;
    for (long round = 0; round < ROUNDS; round++) {
        long start = now_ns();
        sum += modes.at(argv[1])(round);
        shortest = std::min(shortest, now_ns() - start);
        longest = std::max(longest, now_ns() - start);
    }
    report("{\"sum\": %ld, \"shortest\": %ld, \"longest\": %ld}", sum, shortest, longest);
    step(argc > 2, "done");
    return 0;
}
