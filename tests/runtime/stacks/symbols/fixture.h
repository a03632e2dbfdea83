// Starting a subject, hearing its reports, and asking for the names of its addresses.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "runtime/stacks/symbols/symbols.h"
#include "tests/runtime/stacks/symbols/report.h"

// SUBJECTS is the folder where they were built. alpha and omega are not position-independent, and
// have their functions at the same addresses.
#define MOVABLE SUBJECTS "/movable"
#define ALPHA SUBJECTS "/alpha"
#define OMEGA SUBJECTS "/omega"

typedef struct {
    Arena arena;
    Symbols *symbols;
    const char *folder; // removed afterwards
    int pid, to_subject, from_subject;
} Fixture;

int fixture_set_up(void **state);
int fixture_tear_down(void **state);
#define FIXTURE_TEST(test) cmocka_unit_test_setup_teardown(test, fixture_set_up, fixture_tear_down)

// The subject waits for resume() before it execs, as a command of useq's does.
void start_steps(Fixture *fixture, const char *const *arguments);
#define start(fixture, ...) start_steps(fixture, (const char *const[]){__VA_ARGS__, NULL})
// Skips the test where perf events are refused.
void follow(Fixture *fixture);
void resume(Fixture *fixture);
Report hear(Fixture *fixture);
void finish(Fixture *fixture);
#define start_followed(fixture, ...) (start(fixture, __VA_ARGS__), follow(fixture), resume(fixture))

ProcessImage image_of(Report report, uint32_t exec_id);
// The same, after telling of a sighting at the time of the report.
ProcessImage sight(Fixture *fixture, Report report, uint32_t exec_id);
// "" when it has none.
const char *name_of(Fixture *fixture, ProcessImage image, uint64_t address);

// Runs a shell command in the fixture's folder.
void shell(Fixture *fixture, const char *format, ...) PRINTF_LIKE(2);
const char *in_folder(Fixture *fixture, const char *name);
