#include "tools/why/delays/delays.h"

#include <inttypes.h>
#include <string.h>

#include "tools/why/delays/episodes.h"
#include "tools/why/delays/runtimes.h"

// With no baseline, these decide what is a fault. A cause must cost one request this much,
#define COSTLY_ONCE (200.0 * MILLISECOND)
// or this much on several occasions, or half of it on more if it holds others up too,
#define COSTLY_AT_TIMES (80.0 * MILLISECOND)
// or this much for one request in twenty. Plain work is allowed more than a named fault is.
#define COSTLY_OFTEN (30.0 * MILLISECOND)
#define COSTLY_WORK (50.0 * MILLISECOND)
#define OFTEN 0.05
// or less, by its kind, for this share of all requests.
#define ALWAYS 0.3
// A thread that serves no requests must lose this share of its time.
#define COSTLY_SHARE 0.25
// Occasions that are closer than this are one.
#define SAME_OCCASION (30 * MILLISECOND)

enum { FEWEST_OFTEN = 5, FEWEST_RECURRENCES = 4, MAX_EPISODES = 2000, MAX_LINKS = 12 };

typedef struct {
    uint64_t from, until;
    double time, weight;
} Hit;

typedef VEC(Hit) Hits;

typedef struct {
    Delay delay;
    Table examples; // by a hash of the chain and the stack
    Hits hits;      // one for each episode that it was part of
    size_t last_episode;
    double episode_time, thread_time;
} DelayTotal;

typedef struct {
    WaitWalk walk;
    const Episode *episode;
    size_t number;
    double weight, time; // of an episode, where only some are walked
    Table groups, links;
    VEC(DelayTotal *) all;
    double harmless;
    int parked_pid;
} Account;

const char *object_of(const RuleContext *context, const TracedSpan *span) {
    if (span->port)
        return name_of_peer(context, span->object, span->port);
    if (*span->object)
        return span->object;
    if (is_interpreter_lock(span->symbol))
        return "GIL";
    if (equal(span->on, "futex"))
        return *span->symbol ? span->symbol : NULL;
    return equal(span->on, "pipe") ? arena_printf(context->arena, "pipe:[%" PRIu64 "]", span->id)
                                   : NULL;
}

// ---- Chains

// A link before its names are made, since most are only counted.
typedef struct {
    int pid;
    const char *on, *name;
    const TracedSpan *object; // where there is no `name`
} DraftLink;

typedef struct {
    DraftLink items[MAX_LINKS + 1];
    size_t count;
} DraftLinks;

static void add_hops(const SpanIndex *index, DraftLinks *links, const Hop *hop, Cause cause) {
    if (!hop)
        return;
    add_hops(index, links, hop->before, cause);
    DraftLink link = {hop->span->pid, hop->span->on, .object = hop->span};
    const TracedSpan *request = hop->kind == HOP_ASK ? index_request_of(index, hop->span) : NULL;
    if (hop->kind >= HOP_QUEUE)
        link = (DraftLink){hop->to_pid, .on = hop->kind == HOP_QUEUE ? "queue" : "pool"};
    else if (request && !equal(request->on, "http") && *request->object)
        link = (DraftLink){link.pid, request->on, .name = request->object};
    else if (is_database_lock_wait(index, hop->span))
        link = (DraftLink){link.pid, .on = "lock"};
    // The threads of one queue are one link.
    const DraftLink *last = links->count ? &links->items[links->count - 1] : NULL;
    bool is_repeat = last && equal(last->on, link.on) && cause != DEADLOCK &&
                     equals_one_of(link.on, "futex", "lock", "file-lock", "queue");
    if (is_repeat && equal(link.on, "futex"))
        links->count--;
    if ((!is_repeat || equal(link.on, "futex")) && links->count < MAX_LINKS &&
        (hop->kind < HOP_QUEUE || cause == POOL_EXHAUSTED))
        links->items[links->count++] = link;
}

static DraftLinks links_of(const SpanIndex *index, const WalkedPiece *piece, const Root *root) {
    Cause cause = root->cause;
    static const char *const ends[] = {
        [END_RUNNING] = "running", [END_RUNNABLE] = "runnable", [END_IDLE] = "idle",
        [END_NAGLE] = "nagle",     [END_OUTSIDE] = "untraced",  [END_CYCLE] = "deadlock"};
    DraftLinks links = {0};
    add_hops(index, &links, piece->path, cause);
    DraftLink last = {piece->pid, .on = ends[piece->end]};
    const char *function = index_stack(index, piece->span)->function;
    if (piece->end == END_WAIT)
        last = (DraftLink){piece->pid,
                           is_sync_call(piece->span->call)             ? piece->span->call
                           : is_database_lock_wait(index, piece->span) ? "lock"
                                                                       : piece->span->on,
                           .object = piece->span};
    if (piece->end == END_WAIT && is_sleep(index, piece->span))
        last = (DraftLink){piece->pid, .on = "timer"};
    if (root->goroutines)
        last = (DraftLink){piece->pid, goroutines_wait_on(root),
                           .name = *root->goroutines->function ? root->goroutines->function : NULL};
    else if (cause == STOPPED || cause == GC_PAUSE)
        last = (DraftLink){piece->pid, .on = cause == STOPPED ? "stopped" : "gc"};
    else if (*function &&
             (equal(last.on, "timer") || (piece->end == END_RUNNING && !*piece->span->on)))
        last.name = function;
    if (cause == PROCESS_CHURN) {
        while (links.count && links.items[links.count - 1].pid != root->pid)
            links.count--;
        links.count -= links.count > 0;
        last = (DraftLink){root->pid, "child", .name = "short-lived processes"};
    }
    if (last.pid)
        links.items[links.count++] = last;
    return links;
}

static uint64_t hash_word(uint64_t hash, const char *word) {
    enum { PRIME = 1000003 };
    return hash * PRIME + (word ? hash_bytes(word, strlen(word)) : 0);
}

// Workers of one kind make one chain.
static uint64_t hash_link(const Account *account, uint64_t hash, const DraftLink *link) {
    hash = hash_word(hash_word(hash, comm_of(account->walk.context, link->pid, NULL)), link->on);
    return link->object ? hash_word(hash, link->object->object) + (uint64_t)link->object->port
                        : hash_word(hash, link->name);
}

static double *time_through(Account *account, uint64_t hash) {
    Arena *arena = account->walk.context->arena;
    if (!table_find(&account->links, &hash, sizeof hash))
        table_put(arena, &account->links, &hash, sizeof hash, arena_new(arena, double));
    return table_find(&account->links, &hash, sizeof hash);
}

static Strings cycle_of(const WaitWalk *walk, const WalkedPiece *piece) {
    const RuleContext *context = walk->context;
    Strings cycle = {0};
    for (const Hop *hop = piece->path; hop; hop = hop->before) {
        if (hop->kind > HOP_WAIT)
            continue;
        const TracedSpan *span = hop->span;
        const char *object = object_of(context, span);
        const char *function = index_stack(walk->index, span)->function;
        vec_push(context->arena, &cycle,
                 arena_printf(context->arena, "%s (TID %d) waits%s%s on %s%s%s for TID %d",
                              span->comm, span->tid, *function ? " in " : "", function, span->on,
                              object ? " " : "", object ? object : "", hop->to_tid));
        if (span->tid == piece->thread->tid)
            break;
    }
    for (size_t i = 0; i < cycle.count / 2; i++) {
        const char *first = cycle.items[i];
        cycle.items[i] = cycle.items[cycle.count - 1 - i];
        cycle.items[cycle.count - 1 - i] = first;
    }
    return cycle;
}

// ---- Adding up

typedef struct {
    Example example;
    DraftLinks links;
    double longest; // of the piece that it was made from
} Candidate;

static void add_example(Account *account, DelayTotal *total, const WalkedPiece *piece, Root root) {
    const SpanIndex *index = account->walk.index;
    Arena *arena = account->walk.context->arena;
    DraftLinks links = links_of(index, piece, &root);
    uint64_t hash = 0;
    for (size_t i = 0; i < links.count; i++) {
        hash = hash_link(account, hash, &links.items[i]);
        *time_through(account, hash) += piece->time * account->weight;
    }
    hash = hash_word(hash, root.request ? root.request->object : NULL);
    Candidate *candidate = table_find(&total->examples, &hash, sizeof hash);
    if (!candidate) {
        candidate = arena_new(arena, Candidate);
        table_put(arena, &total->examples, &hash, sizeof hash, candidate);
    }
    double time = candidate->example.time + piece->time;
    if (piece->time > candidate->longest)
        *candidate = (Candidate){
            {root, account->episode->span, piece->span, piece->end,
             is_parked(piece) && (root.cause == DEPENDENCY_WAIT || root.goroutines) ? piece->pid
                                                                                    : 0,
             .cycle = piece->end == END_CYCLE ? cycle_of(&account->walk, piece) : (Strings){0}},
            links,
            piece->time};
    candidate->example.time = time;
}

static DelayTotal *total_for(Account *account, Root root) {
    const RuleContext *context = account->walk.context;
    const Process *process = process_table_find(&context->snapshot->processes, root.pid);
    // Processes of one name are one culprit, but for services that happen to share a runtime.
    bool is_worker = !process || !process->is_present || process->thread_count <= 1;
    uint64_t key = hash_word(root.cause, process ? process->comm : "") +
                   (uint64_t)(is_worker ? 0 : process->parent);
    DelayTotal *total = table_find(&account->groups, &key, sizeof key);
    if (!total) {
        total = arena_make(context->arena, DelayTotal, .delay.cause = root.cause);
        table_put(context->arena, &account->groups, &key, sizeof key, total);
        vec_push(context->arena, &account->all, total);
    }
    return total;
}

static void take_piece(void *taker, const WalkedPiece *piece) {
    Account *account = taker;
    const Episode *episode = account->episode;
    Root root = root_of(&account->walk, episode->span, piece);
    bool is_stuck =
        root.cause == STOPPED || root.cause == DEADLOCK ||
        (piece->period && piece->period->whole_wait * 2 > episode->until - episode->from &&
         (root.cause == DATABASE_LOCK || root.cause == LOCK_CONTENTION));
    if (episode->is_older && !is_stuck)
        return;
    if (root.cause == NO_CAUSE) {
        if (is_parked(piece) && episode->span->is_unfinished)
            account->parked_pid = piece->pid;
        if (piece->end > END_RUNNABLE)
            account->harmless +=
                account->weight * piece->time / (double)(episode->until - episode->from);
        return;
    }
    DelayTotal *total = total_for(account, root);
    if (total->last_episode != account->number)
        vec_push(account->walk.context->arena, &total->hits,
                 (Hit){piece->from, piece->until, 0, 0});
    total->episode_time += total->last_episode != account->number
                               ? account->weight * (double)(episode->until - episode->from)
                               : 0;
    total->last_episode = account->number;
    Hit *hit = &vec_last(&total->hits);
    *hit = (Hit){clock_earlier(hit->from, piece->from), clock_later(hit->until, piece->until),
                 hit->time + piece->time, account->weight};
    total->delay.time += piece->time * account->weight;
    total->thread_time += *episode->span->role ? 0 : piece->time * account->weight;
    account->time += piece->time * account->weight;
    add_example(account, total, piece, root);
}

static void walk_episode(Account *account, const Episode *episode) {
    WaitWalk *walk = &account->walk;
    const TracedSpan *span = episode->span;
    account->episode = episode;
    account->number++;
    // Several times what a thread can make, however the waits lead into each other.
    walk->periods_left = MAX_LINKS * (MAX_LINKS + (episode->until - episode->from) / MILLISECOND);
    if (episode->is_older)
        walk_unanswered(walk, span);
    else if (equal(span->role, "server"))
        walk_served(walk, NULL, span, episode->from, episode->until);
    else if (equal(span->role, "client"))
        walk_asked(walk, NULL, span, episode->from, episode->until);
    else if (*span->role)
        take_piece(account,
                   &(WalkedPiece){NULL, END_NAGLE, span->peer_pid ? span->peer_pid : span->pid,
                                  .span = span, .from = episode->from, episode->until,
                                  (double)span_length(span)});
    else
        walk_periods(walk, NULL, index_thread(walk->index, span->tid), episode->from,
                     episode->until);
}

// Of too many, a sample is walked. Those that are very slow are sampled apart, so none is lost
// among the rest.
static void walk_episodes(Account *account, const Episodes *episodes) {
    size_t counts[2] = {0}, seen[2] = {0};
    vec_each (episode, episodes)
        counts[(double)(episode->until - episode->from) >= COSTLY_AT_TIMES]++;
    vec_each (episode, episodes) {
        bool is_long = (double)(episode->until - episode->from) >= COSTLY_AT_TIMES;
        size_t stride = counts[is_long] / MAX_EPISODES + 1;
        account->weight = (double)stride;
        if (seen[is_long]++ % stride == 0)
            walk_episode(account, episode);
    }
}

// ---- Judging

static int begins_earlier(const void *left, const void *right) {
    return COMPARE(((const Hit *)left)->from, ((const Hit *)right)->from);
}

// All who wait are let go at an occasion's end, whenever they came. One that nobody met is missing.
static double period_of(const Hits *occasions) {
    const Hit *items = occasions->items;
    double shortest = INFINITY, periods = 0;
    if (occasions->count < 2)
        return 0;
    for (size_t i = 1; i < occasions->count; i++)
        shortest = fmin(shortest, (double)(items[i].until - items[i - 1].until));
    for (size_t i = 1; i < occasions->count; i++) {
        double gaps = (double)(items[i].until - items[i - 1].until) / shortest;
        if (fabs(gaps - round(gaps)) > 1.0 / 4)
            return 0;
        periods += round(gaps);
    }
    return periods < 2 * (double)(occasions->count - 1)
               ? (double)(vec_last(occasions).until - items[0].until) / periods
               : 0;
}

static void find_occasions(const SpanIndex *index, DelayTotal *total, double least) {
    Arena *arena = index->arena;
    Delay *delay = &total->delay;
    Hits occasions = {0};
    vec_sort(&total->hits, begins_earlier);
    vec_each (hit, &total->hits) {
        if (hit->time < least)
            continue;
        if (occasions.count && hit->from <= vec_last(&occasions).until + SAME_OCCASION)
            vec_last(&occasions).until = clock_later(vec_last(&occasions).until, hit->until);
        else
            vec_push(arena, &occasions, *hit);
    }
    delay->occasions = (double)occasions.count;
    delay->occasion_time = 0;
    vec_each (occasion, &occasions)
        delay->occasion_time += (double)(occasion->until - occasion->from) / delay->occasions;
    if (occasions.count && vec_last(&occasions).until + SAME_OCCASION > index->until)
        occasions.count--;
    // One gap is no pace.
    delay->period = occasions.count < 3 && delay->occasions > 2 ? 0 : period_of(&occasions);
}

// A wait for a lock does no work at all, while any server may take a while to answer.
static double cost_if_usual(Cause cause) {
    switch (cause) {
    case INTERPRETER_LOCK:
    case LOCK_CONTENTION:
    case CPU_THROTTLING:
        return 8.0 * MILLISECOND;
    case DEPENDENCY_WAIT:
    case CPU_SATURATION:
        return COSTLY_WORK;
    case HOT_THREAD:
        return 25.0 * MILLISECOND;
    default:
        return 18.0 * MILLISECOND;
    }
}

// `slack` is 1 for a finding, and more for a near miss.
static bool is_costly(const Account *account, DelayTotal *total, double slack) {
    const SpanIndex *index = account->walk.index;
    Delay *delay = &total->delay;
    bool is_work = delay->cause == HOT_THREAD || delay->cause == DEPENDENCY_WAIT ||
                   delay->cause == SLOW_STATEMENT || delay->cause == CPU_SATURATION ||
                   delay->cause == SMALL_IO || delay->cause == PROCESS_CHURN;
    double often = 0, always = 0;
    vec_each (hit, &total->hits)
        always += hit->weight * (hit->time * slack >= cost_if_usual(delay->cause));
    if (delay->out_of && always >= fmax(FEWEST_OFTEN, ALWAYS * delay->out_of))
        return true;
    vec_each (hit, &total->hits)
        often += hit->weight * (hit->time * slack >= (is_work ? COSTLY_WORK : COSTLY_OFTEN));
    find_occasions(index, total, COSTLY_AT_TIMES / 2 / slack);
    if ((!is_work || delay->cause == SLOW_STATEMENT) && delay->occasions >= FEWEST_RECURRENCES)
        return true;
    find_occasions(index, total, COSTLY_AT_TIMES / slack);
    // Any machine keeps a thread off its CPU now and then.
    double noise = delay->cause == CPU_SATURATION ? 2 : 1;
    return delay->longest * slack >= COSTLY_ONCE * noise || delay->occasions >= 2 * noise ||
           (often >= FEWEST_OFTEN && often >= OFTEN * noise * delay->out_of) ||
           total->thread_time * slack >= COSTLY_SHARE * (double)(index->until - index->began);
}

static Chain chain_of(Account *account, const DraftLinks *links) {
    const RuleContext *context = account->walk.context;
    Chain chain = {0};
    uint64_t hash = 0;
    for (const DraftLink *link = links->items; link < links->items + links->count; link++) {
        hash = hash_link(account, hash, link);
        vec_push(context->arena, &chain,
                 (ChainLink){link->pid, comm_of(context, link->pid, NULL), link->on,
                             link->name     ? link->name
                             : link->object ? object_of(context, link->object)
                                            : NULL,
                             fmin(1, *time_through(account, hash) / account->time)});
    }
    return chain;
}

static double requests_served_by_kind_of(const SpanIndex *index, const TracedSpan *victim) {
    const ProcessTable *processes = &index->snapshot->processes;
    const Process *own = process_table_find(processes, victim->pid);
    double count = 0;
    table_each (entry, &index->processes) {
        const ProcessLog *log = entry->value;
        const Process *other = process_table_find(processes, log->pid);
        if (log->pid == victim->pid || (own && other && processes_are_alike(own, other)))
            count += (double)log->served_count;
    }
    return equal(victim->role, "server") ? count : 0;
}

// False if it is not even a near miss.
static bool settle(Account *account, DelayTotal *total) {
    const SpanIndex *index = account->walk.index;
    Delay *delay = &total->delay;
    const Candidate *best = NULL;
    table_each (entry, &total->examples) {
        const Candidate *candidate = entry->value;
        best = !best || candidate->example.time > best->example.time ? candidate : best;
    }
    if (!best)
        return false;
    delay->example = best->example;
    delay->example.chain = chain_of(account, &best->links);
    delay->threads = delay->time / (double)(index->until - index->began);
    vec_each (hit, &total->hits)
        delay->longest = fmax(delay->longest, hit->time);
    double least = fmin(delay->longest / 4, COSTLY_OFTEN), time = 0;
    vec_each (hit, &total->hits) {
        delay->episodes += hit->time >= least ? hit->weight : 0;
        time += hit->time >= least ? hit->time * hit->weight : 0;
    }
    delay->mean = time / delay->episodes;
    delay->share = fmin(1, delay->time / total->episode_time);
    delay->out_of = requests_served_by_kind_of(index, delay->example.victim);
    bool is_near = is_costly(account, total, 2);
    delay->is_certain = is_costly(account, total, 1);
    find_occasions(index, total, delay->longest / 3);
    return is_near || delay->is_certain;
}

static int costlier_first(const void *left, const void *right) {
    return COMPARE(((const Delay *)right)->time, ((const Delay *)left)->time);
}

const Delays *find_delays(const RuleContext *context) {
    const SpanIndex *index = index_build(context->snapshot, context->arena);
    if (!index)
        return NULL;
    Episodes episodes = find_episodes(context, index);
    Account account = {.walk = {context, index, take_piece, .taker = &account}};
    walk_episodes(&account, &episodes);
    Delays *delays = arena_make(context->arena, Delays, index, .long_polls = account.harmless);
    vec_each (total, &account.all)
        if (settle(&account, *total))
            vec_push(context->arena, &delays->all, (*total)->delay);
    vec_sort(&delays->all, costlier_first);
    const Delay *parked =
        vec_find(delay, &delays->all, delay->is_certain && delay->example.parked_pid);
    delays->parked_pid = parked ? parked->example.parked_pid : account.parked_pid;
    return delays;
}
