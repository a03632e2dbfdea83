#include "tools/why/delays/delays.h"

#include <string.h>

#include "tools/why/delays/costs.h"
#include "tools/why/delays/episodes.h"
#include "tools/why/delays/runtimes.h"

enum { MAX_EPISODES = 2000 };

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

// ---- Results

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
    bool is_near = is_costly(index, total, 2);
    delay->is_certain = is_costly(index, total, 1);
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
