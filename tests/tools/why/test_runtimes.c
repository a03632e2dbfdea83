// Which of a language's threads are its runtime's own.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "tools/why/delays/runtimes.h"

static bool collects(const char *comm) {
    static const Snapshot snapshot;
    return is_collecting(&(SpanIndex){.snapshot = &snapshot},
                         &(TracedSpan){.comm = comm, .on = ""});
}

// Java 21 has two ZGCs, and names the threads of the default one with an X.
static void each_of_hotspot_s_collectors_is_known_by_its_threads(void **state) {
    (void)state;
    static const char *const names[] = {"GC Thread#0",    "G1 Conc#0",      "ZWorker#0",
                                        "ZWorkerYoung#0", "ZDriverMinor",   "XWorker#0",
                                        "XDriver",        "Shenandoah GC T"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_true(collects(names[i]));
    assert_false(collects("XNIO-1 task-1"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_of_hotspot_s_collectors_is_known_by_its_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
