#include "tools/why/delays/runtimes.h"

#include <ctype.h>
#include <string.h>

static bool matches(const char *text, const char *const *patterns) {
    while (*patterns && !wildcard_match(*patterns, text))
        patterns++;
    return *patterns != NULL;
}

#define MATCHES(text, ...) matches(text, (const char *const[]){__VA_ARGS__, NULL})

bool is_interpreter_lock(const char *symbol) {
    return starts_with(symbol, "_PyRuntime");
}

// Python builds its conditions and queues on the same locks, in these modules.
static bool is_python_lock(const StepRow *stack) {
    if (STACK_HAS(stack, "_queue_SimpleQueue_get*"))
        return false;
    for (size_t i = stack->stack.count; i-- > 0;)
        if (MATCHES(stack->stack.items[i], "*.py)"))
            return !MATCHES(stack->stack.items[i], "*threading.py)", "*queue.py)", "*futures/*",
                            "*(thread.py)", "*multiprocessing/*");
    return false;
}

bool is_lock_wait(const SpanIndex *index, const TracedSpan *wait) {
    return equal(wait->on, "file-lock") ||
           (equal(wait->on, "futex") && !is_interpreter_lock(wait->symbol) &&
            (wait->is_owed || is_python_lock(index_stack(index, wait))));
}

bool is_database_lock_wait(const SpanIndex *index, const TracedSpan *wait) {
    return STACK_HAS(index_stack(index, wait), "ProcSleep", "lock_wait", "lock_wait(*",
                     "lock_wait_suspend_thread*", "MDL_wait::timed_wait*");
}

static bool is_collector(const char *comm) {
    return MATCHES(comm, "VM Thread", "GC Thread*", "G1 *", "ZWorker*", "ZDriver*", "XWorker*",
                   "XDriver", "Shenandoah*");
}

// Its collector has no name, but runs inside these, which otherwise take a few percent of its time.
static bool is_collecting_in_stripped_python(const StepRow *stack) {
    return STACK_HAS(stack, "_PyObject_GC_New*", "_PyObject_GC_Link", "_PyObject_GC_Alloc",
                     "_Py_HandlePending");
}

bool is_collecting(const SpanIndex *index, const TracedSpan *period) {
    if (*period->on)
        return equal(period->peer, "VM Thread");
    return is_collector(period->comm) ||
           STACK_HAS(index_stack(index, period), "v8::internal::Heap::*Collect*",
                     "runtime.gcBgMarkWorker*", "runtime.gcAssistAlloc*", "runtime.gcStart*",
                     "runtime.gcDrain*", "runtime.GC", "gc_collect*", "_PyGC_Collect*",
                     "PyGC_Collect", "_Py_RunGC", "gc_marks*") ||
           is_collecting_in_stripped_python(index_stack(index, period));
}

bool is_runtime_thread(const SpanIndex *index, const TracedSpan *period) {
    return is_collector(period->comm) ||
           MATCHES(period->comm, "C? Compiler*", "VM Periodic*", "Reference Handl", "Finalizer",
                   "Service Thread", "Monitor Deflati", "Sweeper thread", "V8Worker",
                   "jemalloc_bg_thd") ||
           STACK_HAS(index_stack(index, period), "runtime.schedule", "runtime.sysmon",
                     "runtime.stoplockedm", "runtime.templateThread", "*PlatformWorkerThread*");
}

bool is_database(const char *comm) {
    return MATCHES(comm, "postgres", "postmaster", "mysqld", "mariadbd", "redis-server",
                   "valkey-server");
}

static bool has_word(const char *text, const char *word) {
    for (const char *at = text; (at = strcasestr(at, word)); at++)
        if ((at == text || !isalpha((unsigned char)at[-1]) || isupper((unsigned char)*at)) &&
            !islower((unsigned char)at[strlen(word)]))
            return true;
    return false;
}

bool is_long_poll(const TracedSpan *request) {
    if (request && equal(request->on, "redis"))
        return MATCHES(request->object, "BL*", "BR*", "BZ*", "XREAD*", "WAIT*", "*SUBSCRIBE");
    static const char *const words[] = {"poll",   "polling",       "longpoll",  "watch",
                                        "events", "stream",        "subscribe", "listen",
                                        "wait",   "notifications", "updates",   "changes"};
    for (size_t i = 0; request && equal(request->on, "http") && i < COUNT_OF(words); i++)
        if (has_word(request->object, words[i]))
            return true;
    return false;
}

bool is_sleep(const SpanIndex *index, const TracedSpan *wait) {
    return equal(wait->on, "timer") ||
           STACK_HAS(index_stack(index, wait), "java.lang.Thread.sleep*");
}

bool is_blocking_spawn(const SpanIndex *index, const TracedSpan *wait) {
    return STACK_HAS(index_stack(index, wait), "*SyncProcessRunner*");
}
