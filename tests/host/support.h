// What the unit tests share.
#pragma once

// clang-format off
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <cmocka.h>
// clang-format on

#include "host/elf/binary.h"
#include "host/kernel/btf.h"

// Each test gets a fresh one as its state, and everything in it is cleaned up afterwards.
typedef struct {
    Arena *arena;
    const char *folder; // empty, and the current one
    Binaries *binaries;
    KernelTypes *types;
    int child; // killed, unless 0
} Bench;

int bench_set_up(void **state);
int bench_tear_down(void **state);

#define TEST(function) cmocka_unit_test_setup_teardown(function, bench_set_up, bench_tear_down)

// A failed assertion jumps out of the test, which static analysis cannot see.
#define require(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fail_msg("%s is false", #condition);                                                   \
            __builtin_trap();                                                                      \
        }                                                                                          \
    } while (0)

#define skip_unless(condition, reason)                                                             \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            print_message("skipped: %s\n", reason);                                                \
            skip();                                                                                \
            __builtin_trap();                                                                      \
        }                                                                                          \
    } while (0)

// Runs a shell command that must succeed, and returns its output without the last newline.
const char *shell(Bench *bench, const char *format, ...) PRINTF_LIKE(2);
uint64_t hex(const char *text);
void write_file(const char *path, const char *text);

Binary *must_open(Bench *bench, const char *path);
// The paths of the compiled fixtures that match a pattern; at least one.
Strings fixtures_matching(Bench *bench, const char *pattern);
CMember must_find_member(const CType *type, const char *name);
