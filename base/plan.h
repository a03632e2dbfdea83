// The plan: the one contract between the compiler and the runtime.
//
// The compiler hands over BPF ELF objects and this description of them. No object refers to
// another. In them:
//  - each program is a function named PlanProgram.symbol, alone in its section;
//  - loop bodies and other subprograms are functions in .text, reached by calls and by 64-bit
//    immediate loads. The loader appends those that a program reaches and describes them in BTF,
//    as global functions if they are called;
//  - a call to an undefined function is to the unwinder, which the loader appends too;
//  - a map is an undefined symbol named PlanMap.symbol. It stands for the map, or for the address
//    of its only value if `is_addressed`;
//  - .rodata sections hold constants, each to become a frozen one-entry array;
//  - the undefined symbol PROBE_INDEX_SYMBOL stands for the number PlanProbe.index, so a program
//    that uses it is loaded once for each probe. Others get that number in their attach cookie;
//  - on a kernel with no cookies, PROBE_COOKIE_SYMBOL stands for the cookie in the same way;
//  - in .BTF.ext, an instruction's line number is 1 + an index into Plan.sites.
#pragma once

#include "base/buckets.h"
#include "base/diagnostic.h"
#include "base/direction.h"
#include "base/file_version.h"
#include "base/format.h"
#include "base/resources.h"
#include "base/shape.h"
#include "base/target.h"

#define PROBE_INDEX_SYMBOL "probe_index"
#define PROBE_COOKIE_SYMBOL "probe_cookie"

// For any index below.
enum { NONE = -1 };

// ---- Maps

// Arrays with BPF_F_MMAPABLE are read and written by the runtime through a mapping.
typedef struct {
    const char *symbol;
    uint32_t type, flags; // BPF_MAP_TYPE_*, BPF_F_*
    uint32_t key_size, value_size, max_entries;
    bool is_addressed;
} PlanMap;

// The start of the control map's value. A 64-bit word for each PlanCounter follows it.
typedef struct {
    // Probes do nothing while this is 0, so that all start and stop at one instant. begin, end and
    // iter programs ignore it. exit() clears it.
    uint64_t is_live;
    uint64_t exit_requested, exit_status; // set by exit()
    uint64_t started;                     // CLOCK_BOOTTIME, set before begin runs
    uint64_t own_pid, command_pid;
    uint64_t live_from, live_until, command_started; // CLOCK_BOOTTIME
    uint64_t wants_forks;                            // see FollowReason
    uint64_t padding[6];                             // the counters start a cache line
} Control;

static inline uint64_t *control_counters(Control *control) {
    return (uint64_t *)(control + 1);
}

typedef enum {
    COUNTER_LOST_EVENTS,
    COUNTER_LOST_KEYS,
    COUNTER_LOST_STACKS,
    COUNTER_LOST_PROBES,
    COUNTER_UNPAIRED,
    COUNTER_WARNING,  // a run-time error, such as a division by zero: reported once, with a count
    COUNTER_UNSEEN,   // see PlanQuery.unseen_counters
    COUNTER_TICKETS,  // see PlanStore.shard_cell
    COUNTER_DEFERRED, // see PlanAction.deferred_counter
} CounterKind;

typedef struct {
    CounterKind kind;
    Span span;
    const char *message; // what happened, without the count
    const char *remedy;  // may be null
} PlanCounter;

// A gate lets the runtime switch a store between two generations without losing an update. The
// gate map's value has one Gate for each gate and CPU, at gate * cpu_count + cpu.
//
// A run adds 1 to `entered`, takes the generation from the top bit of the old value, and adds 1 to
// left[generation] when it ends. The runtime exchanges `entered` for the other generation's bit,
// waits until left[old] equals the count that it took, zeroes that, and then owns the old maps.
//
// Where an addition cannot return the old value, a run is counted in `inside` while it lasts, and
// only reads `entered`. The runtime waits until it has seen nobody inside.
typedef struct {
    uint64_t entered, left[2], inside;
    uint64_t padding[4];
} Gate;

// The meter map's value has one for each program and CPU, at program * cpu_count + cpu. A program
// that the kernel runs counts every run, and times the one that reaches `next_timed_run`.
typedef struct {
    uint64_t runs, next_timed_run;
    uint64_t started; // of the run that is being timed, or 0
    uint64_t timed_runs, time;
    uint64_t padding[3];
} Meter;

// ---- Stores: the program's @maps, and the rows of its queries

// A row is an array of 64-bit cells, all zero at first. Cell 0 counts the row's updates.
// An accumulator names its cells by index, or NONE.
typedef struct {
    bool is_signed;
    int count_cell;
    int sum_cell; // 128 bits: this cell, then the high half
    // Both only grow, so that zero means "nothing yet" and merging takes the larger. With
    // biased = value ^ (is_signed ? 1 << 63 : 0), max holds biased and min holds ~biased.
    int min_cell, max_cell;
    Scale scale;
    int first_bucket_cell; // in a store with no key; keyed stores use PlanGeneration.buckets
} PlanAccumulator;

enum { BUCKET_CHUNK_SIZE = 128, HOT_UPDATES = 256, TICKETS_PER_CPU = 16 };

// Follows the row's key in the key of the buckets table, whose value is a chunk of counts.
typedef struct {
    uint16_t accumulator;
    uint16_t shard; // 0 for the chunk that all CPUs share, or 1 + the one CPU that has this one
    uint32_t chunk : 8;
    // A query's counts have 32 bits. Its row moves on to fresh chunks before one could overflow.
    uint32_t epoch : 24;
} ChunkKey;

// A hash map that allocates on demand can be refused memory inside an interrupt. The entry then
// goes to a small preallocated map of the same layout, and the reader merges the two.
typedef struct {
    int map, spill_map;
} PlanTable;

// Where the rows are:
//                no key                                      keyed
//   aggregate    mapped array, one row for each CPU          per-CPU hash of rows
//   plain        mapped array of one: a 64-bit "is set"      hash or LRU hash of values
//                flag, then the value
typedef struct {
    PlanTable rows, buckets;
} PlanGeneration;

typedef enum {
    MEASURE_COUNT,
    MEASURE_RATE, // the accumulator's sum a second, or its count if it has no sum
    MEASURE_SUM,
    MEASURE_AVG,
    MEASURE_MIN,
    MEASURE_MAX,
    MEASURE_STATS,
    MEASURE_HIST,
    MEASURE_LHIST,
    MEASURE_QUANTILE,
    MEASURE_HEATMAP, // a histogram, in a query that `has_ticks`
    MEASURE_SERIES,  // of a map: see PlanSeries
} MeasureKind;

// Whether it gives more than one number.
static inline bool measure_is_summary(MeasureKind kind) {
    return kind == MEASURE_STATS || kind == MEASURE_HIST || kind == MEASURE_LHIST ||
           kind == MEASURE_HEATMAP;
}

typedef enum { SERIES_LAST, SERIES_AVG, SERIES_MAX, SERIES_MIN, SERIES_SUM } SeriesKind;

// A row ends in `length` slots. Interval number n, counted on CLOCK_BOOTTIME, has slot n % length.
typedef struct {
    uint64_t interval; // nanoseconds
    uint32_t length;
    SeriesKind kind;
    int first_cell;
} PlanSeries;

typedef struct {
    uint64_t interval_number, count;
    uint64_t value; // a minimum or a maximum is biased, as in a PlanAccumulator
    uint64_t time;  // of the last value
} SeriesSlot;

typedef struct {
    MeasureKind kind;
    int accumulator;
    int fine_accumulator; // a query's lhist: where its percentiles come from; otherwise NONE
    double quantile;
    unsigned bar_bits; // hist(x, k) in a block: 2^k bars to each power of two
    Unit unit;         // of the measure's result; of the values, for a histogram or stats
    const char *text;  // canonical, such as "sum(bytes)"
    PlanSeries series;
} PlanMeasure;

enum { THREAD_SLOTS = 4096 };

// Key k has the slot at k % THREAD_SLOTS if it was the first to be assigned there, and then keeps
// it. Other keys, and 0, are in the hash map. The runtime moves the slots' entries there too,
// before the end blocks.
typedef struct {
    uint64_t owner, value;
    uint64_t had_zero; // the entry exists if either this or the value is not 0
    uint64_t padding[5];
} ThreadSlot;

typedef struct {
    const char *name; // "@name"; for a query, a name that only messages use
    bool prints_at_exit;
    const Shape *key;    // a tuple of the keys, or null
    const Shape *value;  // null for an aggregate
    bool is_overwritten; // a value is changed other than by adding and subtracting
    VEC(PlanAccumulator) accumulators;
    uint32_t cell_count;
    // Shared buckets keep many keys small, and a CPU's own keep a hot key's cache lines from
    // travelling. So a query's row that has had HOT_UPDATES on one CPU takes a ticket, while those
    // last, and then has its shard in this cell. Otherwise both are NONE.
    int shard_cell, ticket_counter;
    PlanMeasure measure; // of an aggregating @map
    int gate;            // NONE: there is only generation 0
    PlanGeneration generations[2];
    int slot_map, full_counter; // see ThreadSlot; both may be NONE
} PlanStore;

static inline bool store_has_buckets(const PlanStore *store) {
    return vec_any(accumulator, &store->accumulators, accumulator->scale.kind != SCALE_NONE);
}

// Of a count in a chunk.
static inline uint32_t bucket_size(const PlanStore *store) {
    return store->shard_cell == NONE ? sizeof(uint64_t) : sizeof(uint32_t);
}

// ---- Queries

typedef enum {
    FORMULA_MEASURE,
    FORMULA_NUMBER,
    FORMULA_ADD,
    FORMULA_SUBTRACT,
    FORMULA_MULTIPLY,
    FORMULA_DIVIDE, // by zero is null
} FormulaKind;

// Arithmetic over measures, worked out in floating point; null if any operand is.
typedef struct Formula {
    FormulaKind kind;
    PlanMeasure measure;
    double number;
    const struct Formula *left, *right;
} Formula;

typedef struct {
    const char *name;
    Unit unit;
    const Formula *formula;
    Span span;
    Direction worse;
} PlanColumn;

typedef enum {
    COMPARE_EQUAL,
    COMPARE_NOT_EQUAL,
    COMPARE_BELOW,
    COMPARE_AT_MAX,
    COMPARE_ABOVE,
    COMPARE_AT_LEAST,
} Comparison;

// Which way a value can still move while its events are unfinished.
typedef enum { TREND_FIXED, TREND_RISING, TREND_FALLING, TREND_UNKNOWN } Trend;

// What a check asks of its query's one column.
typedef struct {
    Comparison comparison;
    long double limit;
    Unit unit;
    const char *doc, *name;     // may be null
    Indexes programs, counters; // whose losses are its own
    // Unfinished events, with their wait so far; or NONE. It has the query's accumulators twice:
    // for the events that belong in them, and for those that may, depending on how they end.
    int unfinished_store;
    Trend trend;
    const char *probe_doubt; // why its probes may miss or misread calls, or null
    // If the check asks only for devices that did not exist at the start: says so. Otherwise null.
    const char *absent_device;
    bool measures_device;   // it asks in its measure, and not in `where`
    uint64_t wanted_groups; // a bit for each of Plan.group_names that it asks for
} PlanGoal;

// A query of the kernel's counters has a tally for each of these, which counts 1 if it is known.
typedef enum { FIGURE_UTILIZATION, FIGURE_SATURATION, FIGURE_ERRORS, FIGURE_COUNT } CounterFigure;

// The first two are tallied in millionths.
#define FIGURE_SCALE 1e6

// Its `where`: one instance's name, or else two filters joined.
typedef struct InstanceFilter {
    const char *name;
    const struct InstanceFilter *left, *right;
    bool needs_both, is_negated;
} InstanceFilter;

// A condition on the names of frames, which only the runtime has. A query with such tests has one
// more member in its key, or one more column in its trace: a tuple of the outcome that the probe
// guessed, with a bit for each test, and the stacks that are tested. Each event is recorded under
// every guess that lets it in.
typedef struct {
    size_t stack;   // counting from 0, among those
    StackPart part; // a part that is text must equal a pattern; otherwise some frame must match one
    Strings patterns;
} PlanStackTest;

typedef VEC(PlanStackTest) PlanStackTests;

enum { MAX_STACK_TESTS = 4 }; // each doubles the query's code

// Of an event. Its end is on CLOCK_BOOTTIME. Only a server's request has the last, and any may be
// null.
typedef enum { PLACE_PID, PLACE_TID, PLACE_COMM, PLACE_END, PLACE_QUEUE, PLACE_PARTS } PlacePart;

// The nanoseconds in a heat map's narrowest column.
#define HEAT_TICK 10000000ULL

typedef struct {
    const char *text;       // canonical
    const char *subject;    // as written
    const char *filter;     // the `where` expression, or null
    const char *quiet_hint; // the source's own guess at why nothing happened, or null
    int store;              // NONE for trace(), whose rows come as ACTION_TRACE
    Strings key_names;      // one for each member of the store's key
    VEC(PlanColumn) columns;
    uint64_t top;   // 0: every row
    uint64_t every; // nanoseconds; 0: once, at exit
    // The store is gated, and its key has one more member: the HEAT_TICKs since Control.started.
    bool has_ticks;
    bool explains; // its keys and columns are those of base/explanation.h
    // After the columns of its trace comes a tuple, with a member for each PlacePart.
    bool has_places;
    PlanStackTests stack_tests;
    PlanGoal *goal; // a check's; otherwise null
    // Each counts the signs of one kind of work that its source cannot see, and that it asks about.
    Indexes unseen_counters;
    // A query of the kernel's counters has resources, and no store.
    ResourceSet resources;
    bool is_sweep;                   // use()
    const InstanceFilter *instances; // null for all
} PlanQuery;

// ---- Actions: what a program asks of the runtime, through the ring buffer

typedef enum {
    ACTION_PRINTF,
    ACTION_ERRORF,
    ACTION_WARNF,
    ACTION_SYSTEM,
    ACTION_CAT,    // `format` gives the path
    ACTION_TIME,   // `text` is the strftime format; the argument is the time, CLOCK_BOOTTIME
    ACTION_JOIN,   // `text` is the separator; the arguments are a count and an array of strings.
                   // A count larger than the array says that there were more.
    ACTION_PRINT,  // one value
    ACTION_TRACE,  // the first argument is the time, CLOCK_BOOTTIME; the rest are named columns
    ACTION_FOLLOW, // a pid, a tid and a FollowReason
    ACTION_GROUP_MADE,    // a cgroup's id and path
    ACTION_GROUP_STARTED, // at the first exec in a new cgroup: its id, its marks and the pid
    ACTION_PRINT_MAP,
    ACTION_CLEAR,
    ACTION_ZERO,
    ACTION_EXIT, // only wakes the runtime: see Control
} ActionKind;

// Why a task of the target may lack its uprobes.
typedef enum {
    FOLLOW_FOUND,    // it is older than the trace
    FOLLOW_BORN,     // it should have inherited them; reported only if Control.wants_forks
    FOLLOW_JOINED,   // its process came from outside, or lost them to a set-user-ID program
    FOLLOW_STRANDED, // the kernel has taken them away with a relative's
} FollowReason;

// A record is the action's 64-bit index, then its arguments. A record may be cut short, and the
// missing bytes are zero.
typedef struct {
    ActionKind kind;
    Span span;
    const Shape *arguments; // a tuple or record, perhaps empty
    Format format;
    const char *text;
    int query, store;
    uint64_t top, divisor; // of ACTION_PRINT_MAP; 0 for none
    // Where clear() or zero() of the same map follows a print, the two are one step.
    bool then_clear, then_zero;
    // Actions on maps must not be lost: when the buffer is full they add to this counter instead,
    // and the runtime performs them from there. NONE for other actions.
    int deferred_counter;
} PlanAction;

// ---- Programs

typedef enum {
    // The runtime runs these three itself, with BPF_PROG_TEST_RUN, in the order of the plan.
    ATTACH_BEGIN,
    ATTACH_END,
    ATTACH_INTERVAL,       // period
    ATTACH_BTF_TRACEPOINT, // btf_id, module
    ATTACH_RAW_TRACEPOINT, // event
    ATTACH_TRACEPOINT,     // perf_config is the tracepoint's id
    ATTACH_KPROBE,         // event, offset; with no event, the offset is an address
    ATTACH_KRETPROBE,
    ATTACH_FENTRY, // btf_id, module
    ATTACH_FEXIT,
    ATTACH_UPROBE,     // path, offset in the file, semaphore_offset, reach; USDT too
    ATTACH_URETPROBE,  // the same, for each of its sites
    ATTACH_PERF_EVENT, // on every CPU: perf_type, perf_config, and period or frequency
    ATTACH_ITERATOR,   // btf_id; run once, at its PlanProbe.moment
} AttachKind;

static inline bool is_run_by_kernel(AttachKind kind) {
    return kind > ATTACH_INTERVAL && kind != ATTACH_ITERATOR;
}

typedef enum {
    MOMENT_AFTER_BEGIN,
    MOMENT_START, // as soon as the probes are live
    MOMENT_STOP,  // as soon as they have stopped
} Moment;

// A program or library, as it was when the compiler read its offsets.
typedef struct {
    const char *name;
    FileVersion version;
    bool is_in_use;           // by the target, which was running already
    const char *name_in_root; // if it was found in another root than useq's
} PlanFile;

// Where a uprobe is set.
typedef enum {
    REACH_EVERY_PROCESS,
    REACH_PROCESS, // the one of -c or -p
    REACH_TARGET,
} Reach;

// What a probe's program is told besides the probe's index.
typedef enum {
    // Of one site among those that make up a return probe. It can be several of these at once.
    SITE_KERNEL_RETURN = 1 << 0, // the kernel's return probe, which rewrites the stack
    SITE_ENTRY = 1 << 1,
    SITE_RETURN = 1 << 2,
    SITE_AFTER_CALL = 1 << 3,
    SITE_TAIL_CALL = 1 << 4, // a jump to an entry
    SITE_LOOP = 1 << 5,      // a jump to the function's own entry, within one call
    SITE_ANY_JUMP = 1 << 6,  // one whose target is not known
    SITE_IN_GO = 1 << 7,     // where the stack may move
    // Of the function.
    CALL_MAY_END_UNSEEN = 1 << 8,
    CALL_IS_UNCOUNTED = 1 << 9, // no loss if it is not seen to end
    CALL_IS_TO_CLONE = 1 << 10, // the compiler made this copy, perhaps with other parameters
    CALL_TAKES_GO_REGISTERS = 1 << 11,
    CALL_TAKES_STACK = 1 << 12, // for all its arguments and results, as Go's assembly does
    RESULT_IS_UNTYPED = 1 << 14,
    RESULT_IS_SIGNED = 1 << 15,
    RESULT_SPARE_BIT = 1 << 16, // times the bits of its register that are not the result's
    RESULT_SPARE_BITS = 63 * RESULT_SPARE_BIT,
    RESULT_TRAITS = RESULT_IS_UNTYPED | RESULT_IS_SIGNED | RESULT_SPARE_BITS,
    CALL_ROLE_BIT = 1 << 24, // times what an allocator's function does
} ProbeTrait;

typedef struct {
    const char *name; // in full, such as "kprobe:vfs_read"
    Span span;
    uint32_t index, traits;
    // From a wildcard, or one of a list: a refusal is a warning while another probe of the same
    // program attaches.
    bool is_optional;
    const char *event, *module; // the latter is null for vmlinux
    const char *path; // in /proc/self, so that it leads to `file` whatever takes that name later
    PlanFile file;
    uint32_t btf_id;
    uint64_t offset, semaphore_offset;
    Reach reach;
    int pid; // the one process of a watchpoint, or, for the runtime, of a link; or 0
    uint32_t perf_type;
    uint64_t perf_config, period, frequency;
    uint64_t watched_address;
    uint32_t watched_length, watched_accesses; // HW_BREAKPOINT_*
    Moment moment;                             // of an iterator
} PlanProbe;

static inline uint64_t probe_cookie(const PlanProbe *probe) {
    return probe->index | (uint64_t)probe->traits << 32;
}

// Uprobes that share one perf event share a cookie, which has this bit. That cookie plus a probe's
// offset is the key to its own, in Plan.site_map.
#define COOKIE_IS_SHARED (1ULL << 63)
enum { OFFSET_BITS = 40 };

// What becomes of a probe that the kernel refuses. By default, see PlanProbe.is_optional.
typedef enum { MISSING_BY_LIST, MISSING_IGNORE, MISSING_WARN, MISSING_ERROR } MissingProbes;

typedef struct {
    const char *symbol;
    AttachKind attach;
    Span span;
    VEC(PlanProbe) probes;
    // As the script sees them. One attachment serves many system calls, and one return probe has
    // many sites.
    size_t probe_count;
    MissingProbes on_refusal;
} PlanProgram;

// The maps of base/unwind.h that the runtime uses; NONE unless user stacks are taken.
typedef struct {
    int rule_map, chunk_map, copy_map, layout_map;
} PlanUnwinder;

// Where `self.` variables hold stacks, the runtime reads them to learn which are still in use.
typedef struct {
    int map;                // NONE unless they do
    uint32_t task_iterator; // its BTF id
} PlanHeldStacks;

// One bit for each pid in useq's namespace, set for the processes of a -c or -p target. The
// runtime sets the first; the standard library follows forks. Where a bit cannot be set atomically,
// the map's value has a byte for each.
enum { MAX_PIDS = 1 << 22 };

// The map of marks leads from a cgroup's id, or from a hash of its path, to a bit for each of
// Plan.group_names that it has.
enum { MAX_MARKS = 1 << 15, LONGEST_GROUP_PATH = 1024 };
#define PATH_KEY_PRIME 0x100000001b3ULL

// A param, an option of getopt() or an argument such as "$1", with its value in this run.
typedef struct {
    const char *name, *value;
} PlanParam;

typedef VEC(PlanParam) PlanParams;

typedef struct {
    const void *bytes;
    size_t size;
} PlanObject;

typedef struct {
    VEC(PlanObject) objects;
    const char *program_text;
    PlanParams params;
    uint32_t cpu_count; // possible CPUs

    VEC(PlanMap) maps;
    int control_map;
    int event_map, gate_map, target_map, meter_map, site_map; // NONE when unused
    PlanTable stacks;                                         // 64-bit id to StackRecord
    int mark_map;              // NONE unless the program names containers, pods or units
    GroupNames group_names;    // the target's come first
    int self_table;            // a hash map in the place of task storage, or NONE
    bool has_bounded_unwinder; // the one for kernels without bpf_loop
    PlanUnwinder unwinder;
    PlanHeldStacks held_stacks;
    bool preloads_rules;     // of unwinding, even if it compares no stacks
    bool compares_stacks;    // with `==`, or as the keys of a map that it reads or overwrites
    bool has_user_addresses; // some value needs a process's symbols
    int sighting_map;        // ProcessImage to ImageSighting, if has_user_addresses
    bool names_outsiders;    // some of those processes need not be the target's

    VEC(PlanCounter) counters;
    VEC(PlanStore) stores;
    VEC(PlanQuery) queries;
    VEC(PlanAction) actions;
    VEC(PlanProgram) programs;
    VEC(Span) sites;

    Strings subjects;     // what the user asked to trace, for the status line
    size_t probe_count;   // the probes that the user's own blocks matched
    Strings target_notes; // what a source cannot attribute to the target
    bool has_checks;
    bool only_counters;      // there are no maps and no programs, and nothing is loaded
    bool only_begin_and_end; // nothing can happen after begin, so there is nothing to wait for
    const char *cut_trailer; // printed after a string that was cut short
} Plan;
