// The shop's latency by its own clock, and the goal that it is held to.
#include <math.h>
#include <stdlib.h>

#include "host/kernel/clock.h"
#include "results/model/table.h"
#include "tools/lab/session.h"

#define SHORTEST_WINDOW (700 * MILLISECOND)

// The fault must make requests this many times slower. The usual goal is kept if it stands MARGIN
// times above the healthy figure, and below the faulty one.
enum { LEAST_SLOWDOWN = 3, MARGIN = 2, CALIBRATIONS = 4 };

typedef VEC(uint64_t) Latencies;

static int compare_latencies(const void *left, const void *right) {
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static uint64_t nearest_rank(const Latencies *sorted, unsigned percentile) {
    return sorted->items[(sorted->count * percentile + 99) / 100 - 1];
}

// Enough that no one or two slow requests decide the percentile.
static size_t requests_needed(unsigned percentile) {
    size_t needed = 200 / (100 - percentile);
    return needed < 9 ? 9 : needed;
}

static void collect(const Board *board, uint64_t first, uint64_t since, Arena *arena,
                    Latencies *latencies) {
    uint64_t end = board->request_count;
    latencies->count = 0;
    for (uint64_t i = end - first > BOARD_REQUESTS ? end - BOARD_REQUESTS : first; i < end; i++) {
        const Request *request = &board->requests[i % BOARD_REQUESTS];
        if (request->start >= since)
            vec_push(arena, latencies, request->latency);
    }
}

bool goal_measure(Session *session, Measurement *measurement) {
    const Board *board = session->workload.board;
    unsigned percentile = session->goal.percentile;
    uint64_t first = board->request_count, since = clock_now(), total = 0;
    Latencies latencies = {0};
    for (uint64_t pause = SHORTEST_WINDOW; latencies.count < requests_needed(percentile);
         pause = 100 * MILLISECOND) {
        console_wait(session, -1, pause);
        if (session->ending)
            return false;
        collect(board, first, since, session->arena, &latencies);
    }
    vec_sort(&latencies, compare_latencies);
    vec_each (latency, &latencies)
        total += *latency;
    *measurement =
        (Measurement){latencies.count, total / latencies.count, nearest_rank(&latencies, 50),
                      nearest_rank(&latencies, percentile)};
    return true;
}

static const char *duration_text(const Session *session, uint64_t duration) {
    return figure_text(session->arena, (double)duration, UNIT_DURATION);
}

// As many times above the one as below the other, to two digits.
static uint64_t limit_between(uint64_t healthy, uint64_t faulty) {
    uint64_t limit = (uint64_t)sqrt((double)healthy * (double)faulty), step = 1;
    while (limit / step >= 100)
        step *= 10;
    return (limit + step / 2) / step * step;
}

static bool measure_with(Session *session, bool is_faulty, Measurement *measurement) {
    return workload_set_fault(&session->workload, is_faulty, session->diagnostics) &&
           goal_measure(session, measurement);
}

bool goal_calibrate(Session *session, Measurement *faulty) {
    Goal *goal = &session->goal;
    *goal = session->lesson->goal;
    Measurement healthy = {0};
    for (int round = 0; round < CALIBRATIONS; round++) {
        if (!measure_with(session, false, &healthy) || !measure_with(session, true, faulty))
            return false;
        if (faulty->judged < LEAST_SLOWDOWN * healthy.judged)
            continue;
        // A student would know a mystery by its usual goal.
        if (session->told == &mystery || goal->limit < MARGIN * healthy.judged ||
            MARGIN * goal->limit > faulty->judged)
            goal->limit = limit_between(healthy.judged, faulty->judged);
        return true;
    }
    diagnostic_help(report_error(session->diagnostics, NO_SPAN,
                                 "the fault does not stand out here: p%u is %s with it, and %s "
                                 "without it",
                                 goal->percentile, duration_text(session, faulty->judged),
                                 duration_text(session, healthy.judged)),
                    "something else may be keeping this machine busy: `useq use` will tell");
    return false;
}

const char *goal_text(const Session *session) {
    return arena_printf(session->arena, "p%u at most %s", session->goal.percentile,
                        duration_text(session, session->goal.limit));
}

static void publish_check(Session *session, const Measurement *measurement, bool is_met) {
    Text query = {0};
    text_printf(&query, "shop: p%u(latency) <= ", session->goal.percentile);
    text_add_exact(&query, session->goal.limit, UNIT_DURATION);
    CheckResult check = {.query = text_finish(&query, session->arena),
                         .key.kind = VALUE_TUPLE,
                         .status = is_met ? CHECK_PASS : CHECK_FAIL,
                         .value = integer_value(measurement->judged),
                         .limit = integer_value(session->goal.limit),
                         .unit = UNIT_DURATION};
    publish(&session->publisher, (Entry){ENTRY_CHECK, .check = &check});
    publisher_push(&session->publisher);
}

bool goal_report(Session *session, const Measurement *measurement) {
    unsigned percentile = session->goal.percentile;
    bool is_met = measurement->judged <= session->goal.limit;
    const char *median = percentile == 50 ? ""
                                          : arena_printf(session->arena, ", p50 %s",
                                                         duration_text(session, measurement->p50));
    say(session, INK_PLAIN, "Now:     ", "p%u %s (%zu requests, average %s%s): the goal is %s.",
        percentile, duration_text(session, measurement->judged), measurement->count,
        duration_text(session, measurement->average), median, is_met ? "met" : "missed");
    publish_check(session, measurement, is_met);
    return is_met;
}
