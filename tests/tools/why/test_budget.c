// Which targets are spared the cost of compiling and of probes.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "snapshot_file.h"
#include "tools/why/step_budget.h"

static bool is_at_limit(double running, int calls, int segments, bool is_listening) {
    Arena arena = {0};
    SnapshotFile *file = snapshot_parse(
        &arena, arena_printf(&arena,
                             "target kind=process pid=10\n"
                             "process pid=10 is_target=1 network=5 done[WORK_READS]=%d\n"
                             "  hottest tid=10 running=%f seconds=1\n"
                             "network id=5 pid=10 last_seen=1000000000 count[TRAFFIC_SENT]=%d\n"
                             "lookup key.kind=descriptors key.id=10\n"
                             "  file number=3 socket=77\n"
                             "lookup key.kind=tcp_sockets key.id=5\n"
                             "  socket inode=77 is_listening=%d\n",
                             calls, running, segments, is_listening));
    assert_null(file->error);
    bool answer =
        is_target_at_limit(&(RuleContext){&file->snapshot, &arena, .missing_lookups = &(Table){0}});
    arena_free(&arena);
    return answer;
}

static void a_server_that_is_flat_out_on_small_requests_is_at_its_limit(void **state) {
    (void)state;
    assert_true(is_at_limit(0.95, 80000, 80000, true));
}

// The last three have faults that only the steps that last can name.
static void others_are_not(void **state) {
    (void)state;
    assert_false(is_at_limit(0.3, 30000, 30000, true));   // it has time to spare
    assert_false(is_at_limit(0.95, 200, 200, true));      // its handler is slow
    assert_false(is_at_limit(0.95, 80000, 200, true));    // it reads a file in small pieces
    assert_false(is_at_limit(0.95, 80000, 80000, false)); // it polls a server
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_server_that_is_flat_out_on_small_requests_is_at_its_limit),
        cmocka_unit_test(others_are_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
