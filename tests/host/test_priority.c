#include <linux/capability.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "host/kernel/machine.h"
#include "host/proc/priority.h"

static void a_child_yields_only_if_it_can_be_restored(void **state) {
    (void)state;
    pid_t child = fork();
    if (!child) {
        priority_yield();
        raise(SIGSTOP);
        _exit(0);
    }
    assert_int_equal(waitpid(child, NULL, WUNTRACED), child);
    int yielding = sched_getscheduler(child);
    priority_restore(child);
    int restored = sched_getscheduler(child);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    assert_int_equal(yielding, machine_has_capability(CAP_SYS_NICE) ? SCHED_IDLE : SCHED_OTHER);
    assert_int_equal(restored, SCHED_OTHER);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_child_yields_only_if_it_can_be_restored)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
