// One table of members serves both directions. To keep another member, add it to its table.
#include "tests/tools/why/snapshot_file.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "host/kernel/clock.h"

enum { STACKS_KEPT = 2, NO_LOOKUP = 64 };

typedef enum { BOOL, INT, UNSIGNED, UINT64, DOUBLE, STRING, STRINGS, READINGS, CPUS } MemberType;

typedef struct {
    const char *name;
    size_t offset;
    MemberType type;
    // An enum is kept by name, so that a file outlives a change of order. Null past the last.
    const char *(*enum_name)(unsigned value);
} Member;

// clang-format off
#define MEMBER(T, member, ...)                                                                     \
    {#member, offsetof(T, member),                                                                 \
     .type = _Generic(((T *)0)->member, bool: BOOL, int: INT, unsigned: UNSIGNED,                  \
                      uint64_t: UINT64, double: DOUBLE, const char *: STRING, Strings: STRINGS,    \
                      Readings: READINGS, cpu_set_t: CPUS),                                        \
     __VA_ARGS__}
// clang-format on

static const char *target_kinds(unsigned kind) {
    static const char *const names[] = {"none", "command", "process", "cgroup", "set", NULL};
    return names[kind];
}

static const char *resources(unsigned resource) {
    return resource < RESOURCE_COUNT ? resource_name(resource) : NULL;
}

static const char *verdicts(unsigned verdict) {
    return verdict <= VERDICT_ERRORS ? verdict_name(verdict) : NULL;
}

static const char *step_kinds(unsigned kind) {
    return kind < STEP_COUNT ? steps[kind].name : NULL;
}

static const char *lookup_kinds(unsigned kind) {
    static const char *const names[NO_LOOKUP + 1] = {
        [LOOKUP_DESCRIPTORS] = "descriptors",   [LOOKUP_FILES] = "files",
        [LOOKUP_UNSIGNALLED] = "unsignalled",   [LOOKUP_LOCK_HOLDER] = "lock_holder",
        [LOOKUP_MUTEX_OWNER] = "mutex_owner",   [LOOKUP_IDLE_TRANSACTION] = "idle_transaction",
        [LOOKUP_FILE_LIMIT] = "file_limit",     [LOOKUP_AFFINITY] = "affinity",
        [LOOKUP_TCP_SOCKETS] = "tcp_sockets",   [LOOKUP_UDP_SOCKETS] = "udp_sockets",
        [LOOKUP_UNIX_SOCKETS] = "unix_sockets", [LOOKUP_MOUNTS] = "mounts"};
    return names[kind];
}

typedef struct {
    StepKind kind;
    double seconds;
    uint64_t until;
} StepHeading;

typedef struct {
    Holding holding;
    Growth growth;
} GrowthLine;

static const char *holdings(unsigned holding) {
    static const char *const names[] = {"memory", "descriptors", "threads", NULL};
    return names[holding];
}

// clang-format off
#define M(...) MEMBER(Expectation, __VA_ARGS__)
static const Member expect_members[] = {
    M(cause), M(pids), M(details), M(says), M(readings), M(also), {0}};
#undef M
#define M(...) MEMBER(FaultAnswer, __VA_ARGS__)
static const Member fault_members[] = {M(causes), M(pids), M(number), {0}};
#undef M
#define M(...) MEMBER(Target, __VA_ARGS__)
static const Member target_members[] = {M(kind, target_kinds), M(pid), {0}};
#undef M
#define M(...) MEMBER(Snapshot, __VA_ARGS__)
static const Member machine_members[] = {
    M(now), M(processes.seconds), M(processes.own_pid), M(processes.own_share_of_waits),
    M(processes.forks), M(processes.requests), {0}};
#undef M
#define M(...) MEMBER(Process, __VA_ARGS__)
static const Member process_members[] = {
    M(pid), M(comm), M(parent), M(cgroups), M(is_kernel), M(is_target), M(is_ours), M(is_present),
    M(is_zombie), M(is_stopped), M(is_dependency),
    M(nice), M(thread_count), M(rss), M(network), M(done[WORK_USER]),
    M(done[WORK_SYSTEM]), M(done[WORK_OF_CHILDREN]), M(done[WORK_OF_CHILDREN_SYSTEM]),
    M(done[WORK_WAITING]), M(done[WORK_MAJOR_FAULTS]), M(done[WORK_READS]), M(done[WORK_WRITES]),
    M(done[WORK_BYTES_READ]), M(done[WORK_BYTES_WRITTEN]), M(done[WORK_DISK_READ]),
    M(done[WORK_DISK_WRITTEN]), {0}};
#undef M
#define M(...) MEMBER(Thread, __VA_ARGS__)
static const Member hottest_members[] = {M(tid), M(running), M(waiting), M(seconds), {0}};
#undef M
#define M(...) MEMBER(Network, __VA_ARGS__)
static const Member network_members[] = {
    M(id), M(pid), M(has_target), M(first_seen), M(last_seen), M(count[TRAFFIC_SENT]),
    M(count[TRAFFIC_RECEIVED]), M(count[TRAFFIC_RESENT]), M(count[TRAFFIC_OVERFLOWS]),
    M(count[TRAFFIC_DATAGRAMS_DROPPED]), M(count[TRAFFIC_FAILED_CONNECTS]), {0}};
#undef M
#define M(...) MEMBER(UseRow, __VA_ARGS__)
static const Member counter_members[] = {
    M(resource, resources), M(instance), M(verdict, verdicts), M(utilization.mean),
    M(utilization.peak), M(saturation.mean), M(saturation.peak), M(errors), M(evidence),
    M(readings), {0}};
#undef M
#define M(...) MEMBER(Victim, __VA_ARGS__)
static const Member victim_members[] = {M(pid), M(comm), M(rss), M(is_by_cgroup), {0}};
#undef M
#define M(...) MEMBER(StepHeading, __VA_ARGS__)
static const Member step_members[] = {M(kind, step_kinds), M(seconds), M(until), {0}};
#undef M
#define M(...) MEMBER(StepRow, __VA_ARGS__)
static const Member row_members[] = {
    M(pid), M(tid), M(comm), M(call), M(op), M(place), M(lport), M(rport), M(error),
    M(is_uninterruptible), M(count), M(threads), M(rate), M(throughput), M(span), M(longest),
    M(peer_pid), M(failures), M(function), M(stack), {0}};
#undef M
#define M(...) MEMBER(TracedSpan, __VA_ARGS__)
static const Member span_members[] = {
    M(pid), M(tid), M(comm), M(began), M(turned), M(until), M(is_unfinished), M(on), M(object),
    M(role), M(id), M(port), M(peer_pid), M(running), M(runnable), M(owing), M(wakeups), M(is_owed),
    M(is_sending), M(call), M(symbol), M(peer), M(rival), M(peer_tid), M(rival_pid), M(stack),
    M(connection), M(number), M(sends), M(first_tid), {0}};
#undef M
#define M(...) MEMBER(GrowthLine, __VA_ARGS__)
static const Member growth_members[] = {
    M(holding, holdings), M(growth.seconds), M(growth.latest), M(growth.rate), M(growth.early_rate),
    M(growth.late_rate), M(growth.rising), M(growth.fallen), {0}};
#undef M
#define M(...) MEMBER(Period, __VA_ARGS__)
static const Member compiling_members[] = {M(from), M(until), {0}};
#undef M
#define M(...) MEMBER(Lookup, __VA_ARGS__)
static const Member lookup_members[] = {
    M(key.kind, lookup_kinds), M(key.id), M(number), M(cpus), {0}};
#undef M
#define M(...) MEMBER(Descriptor, __VA_ARGS__)
static const Member file_members[] = {M(number), M(socket), M(pipe), M(path), M(flags), M(device), {0}};
#undef M
#define M(...) MEMBER(Socket, __VA_ARGS__)
static const Member socket_members[] = {
    M(inode), M(is_listening), M(is_established), M(is_client), M(is_local), M(laddr), M(lport), M(raddr),
    M(rport), M(queued), M(backlog), M(drops), M(sent), M(resent), M(rtt), M(since_sending),
    M(is_unanswered), {0}};
#undef M
#define M(...) MEMBER(Mount, __VA_ARGS__)
static const Member mount_members[] = {M(path), M(device), {0}};
#undef M
// clang-format on

typedef enum {
    LINE_EXPECT,
    LINE_FAULT,
    LINE_TARGET,
    LINE_MACHINE,
    LINE_PROCESS,
    LINE_HOTTEST,
    LINE_GROWTH,
    LINE_COMPILING,
    LINE_NETWORK,
    LINE_COUNTER,
    LINE_VICTIM,
    LINE_STEP,
    LINE_ROW,
    LINE_SECOND_ROW,
    LINE_SPAN,
    LINE_STACK,
    LINE_LOOKUP,
    LINE_FILE,
    LINE_SOCKET,
    LINE_MOUNT,
    LINE_KIND_COUNT,
} LineKind;

static const Snapshot default_snapshot = {.target_flags = "", .processes.seconds = 1};
static const StepRow default_row = {
    .comm = "", .call = "", .op = "", .place = "", .error = "", .function = ""};

#define DEFAULTS(T, ...)                                                                           \
    sizeof(T), &(const T) {                                                                        \
        __VA_ARGS__                                                                                \
    }

// A member that a line leaves out has its default. Times default to a second, so that in a file
// written by hand a total is also a rate.
static const struct {
    const char *name;
    const Member *members;
    size_t size;
    const void *defaults;
    LineKind parent; // the kind of line that it adds to, or LINE_EXPECT for none
} kinds[LINE_KIND_COUNT] = {
    [LINE_EXPECT] = {"expect", expect_members, DEFAULTS(Expectation, .cause = NULL)},
    [LINE_FAULT] = {"fault", fault_members, DEFAULTS(FaultAnswer, .number = 0)},
    [LINE_TARGET] = {"target", target_members, DEFAULTS(Target, .description = "the target")},
    [LINE_MACHINE] = {"machine", machine_members, sizeof(Snapshot), .defaults = &default_snapshot},
    [LINE_PROCESS] = {"process", process_members,
                      DEFAULTS(Process, .comm = "", .cgroups = "0::/\n", .is_present = true,
                               .thread_count = 1)},
    [LINE_HOTTEST] = {"hottest", hottest_members, DEFAULTS(Thread, .seconds = 1), LINE_PROCESS},
    [LINE_GROWTH] = {"growth", growth_members, DEFAULTS(GrowthLine, .holding = HOLDING_MEMORY),
                     LINE_PROCESS},
    [LINE_COMPILING] = {"compiling", compiling_members, DEFAULTS(Period, .from = 0)},
    [LINE_NETWORK] = {"network", network_members,
                      DEFAULTS(Network, .last_seen = NANOSECONDS_PER_SECOND)},
    [LINE_COUNTER] = {"counter", counter_members,
                      DEFAULTS(UseRow, .instance = "all", .verdict = VERDICT_OK, .evidence = "")},
    [LINE_VICTIM] = {"victim", victim_members, DEFAULTS(Victim, .comm = "")},
    [LINE_STEP] = {"step", step_members, DEFAULTS(StepHeading, .kind = STEP_COUNT, .seconds = 1)},
    [LINE_ROW] = {"row", row_members, sizeof(StepRow), &default_row, LINE_STEP},
    [LINE_SECOND_ROW] = {"second_row", row_members, sizeof(StepRow), &default_row, LINE_STEP},
    [LINE_SPAN] = {"span", span_members, DEFAULTS(TracedSpan, EMPTY_SPAN), LINE_STEP},
    [LINE_STACK] = {"stack", row_members, sizeof(StepRow), &default_row, LINE_STEP},
    [LINE_LOOKUP] = {"lookup", lookup_members, DEFAULTS(Lookup, .key.kind = NO_LOOKUP)},
    [LINE_FILE] = {"file", file_members, DEFAULTS(Descriptor, .path = ""), LINE_LOOKUP},
    [LINE_SOCKET] = {"socket", socket_members, DEFAULTS(Socket, .laddr = "", .raddr = ""),
                     LINE_LOOKUP},
    [LINE_MOUNT] = {"mount", mount_members, DEFAULTS(Mount, .path = ""), LINE_LOOKUP},
};

// ---- Writing

static void add_number(Text *text, const Member *member, double number) {
    const char *name = member->enum_name ? member->enum_name((unsigned)number) : NULL;
    if (name)
        text_add(text, name);
    else if (isnan(number))
        text_add(text, "nan");
    else
        text_printf(text, number == floor(number) ? "%.0f" : "%.5g", number);
}

static const char *format_member(Arena *arena, const Member *member, const void *item) {
    const void *at = (const char *)item + member->offset;
    Text text = {0};
    switch (member->type) {
    case BOOL:
        add_number(&text, member, *(const bool *)at);
        break;
    case INT:
        add_number(&text, member, *(const int *)at);
        break;
    case UNSIGNED:
        add_number(&text, member, *(const unsigned *)at);
        break;
    case UINT64:
        add_number(&text, member, (double)*(const uint64_t *)at);
        break;
    case DOUBLE:
        add_number(&text, member, *(const double *)at);
        break;
    case STRING:
        text_add(&text, *(const char *const *)at ? *(const char *const *)at : "");
        break;
    case STRINGS:
        vec_each (string, (const Strings *)at)
            text_printf(&text, "%s%s", text.length ? ";" : "", *string);
        break;
    case READINGS:
        vec_each (reading, (const Readings *)at) {
            text_printf(&text, "%s%s=", text.length ? ";" : "", reading->name);
            add_number(&text, member, reading->value);
        }
        break;
    case CPUS:
        for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
            if (CPU_ISSET(cpu, (const cpu_set_t *)at))
                text_printf(&text, "%s%d", text.length ? ";" : "", cpu);
        break;
    }
    return text_finish(&text, arena);
}

static void write_line(Text *text, LineKind kind, const void *item) {
    Arena scratch = {0};
    text_printf(text, "%s%s", kinds[kind].parent ? "  " : "", kinds[kind].name);
    for (const Member *member = kinds[kind].members; member->name; member++) {
        const char *value = format_member(&scratch, member, item);
        if (equal(value, format_member(&scratch, member, kinds[kind].defaults)))
            continue;
        text_printf(text, " %s=", member->name);
        const char *quote = strchr(value, ' ') ? "\"" : "";
        text_add(text, quote);
        for (; *value; value++)
            text_printf(text, strchr("\"\\\n", *value) ? "\\%c" : "%c",
                        *value == '\n' ? 'n' : *value);
        text_add(text, quote);
    }
    text_add_char(text, '\n');
    arena_free(&scratch);
}

#define write_lines(text, kind, vec)                                                               \
    vec_each (item, vec)                                                                           \
    write_line(text, kind, item)

static void write_step(Text *text, StepKind kind, const StepResult *result) {
    StepRows rows = result->rows[0];
    if (steps[kind].only_adds_a_stack && rows.count > STACKS_KEPT)
        rows.count = STACKS_KEPT;
    write_line(text, LINE_STEP, &(StepHeading){kind, result->seconds, result->until});
    write_lines(text, LINE_ROW, &rows);
    write_lines(text, LINE_SECOND_ROW, &result->rows[1]);
    write_lines(text, LINE_STACK, &result->stacks);
    write_lines(text, LINE_SPAN, &result->spans);
}

const char *snapshot_format(Arena *arena, const Snapshot *snapshot) {
    Text text = {0};
    write_line(&text, LINE_TARGET, snapshot->target);
    write_line(&text, LINE_MACHINE, snapshot);
    vec_each (process, &snapshot->processes.all) {
        if ((*process)->hottest || !(*process)->is_kernel)
            write_line(&text, LINE_PROCESS, *process);
        if ((*process)->hottest)
            write_line(&text, LINE_HOTTEST, (*process)->hottest);
        for (Holding holding = 0; is_relevant(snapshot, *process) && holding < HOLDING_COUNT;
             holding++)
            if ((*process)->growth[holding].seconds > 0)
                write_line(&text, LINE_GROWTH, &(GrowthLine){holding, (*process)->growth[holding]});
    }
    write_lines(&text, LINE_COMPILING, &snapshot->compiling);
    write_lines(&text, LINE_NETWORK, &snapshot->networks);
    write_lines(&text, LINE_COUNTER, &snapshot->counters);
    write_lines(&text, LINE_VICTIM, &snapshot->victims);
    for (StepKind kind = 0; kind < STEP_COUNT; kind++)
        if (snapshot->step_results[kind].seconds > 0)
            write_step(&text, kind, &snapshot->step_results[kind]);
    for (size_t i = 0; i < snapshot->lookups.capacity; i++) {
        const Lookup *lookup = snapshot->lookups.entries[i].value;
        if (!lookup)
            continue;
        write_line(&text, LINE_LOOKUP, lookup);
        write_lines(&text, LINE_FILE, &lookup->files);
        write_lines(&text, LINE_SOCKET, &lookup->sockets);
        write_lines(&text, LINE_MOUNT, &lookup->mounts);
    }
    return text_finish(&text, arena);
}

// ---- Reading

typedef struct {
    Arena *arena;
    SnapshotFile *file;
    void *last[LINE_KIND_COUNT];
    const char *error;
} Parser;

// Up to a space that is not in quotes. Null at the end of the line.
static char *next_word(Arena *arena, const char **at) {
    Text word = {0};
    *at += strspn(*at, " ");
    for (bool is_quoted = false; **at && (is_quoted || **at != ' '); ++*at) {
        if (**at == '"')
            is_quoted = !is_quoted;
        else if (**at == '\\' && (*at)[1])
            text_append(&word, *++*at == 'n' ? "\n" : *at, 1);
        else
            text_add_char(&word, **at);
    }
    return word.length ? text_finish(&word, arena) : NULL;
}

static double parse_number(Parser *parser, const Member *member, const char *text) {
    for (unsigned value = 0; member->enum_name && member->enum_name(value); value++)
        if (equal(text, member->enum_name(value)))
            return value;
    char *end = NULL;
    double number = strtod(text, &end);
    if (member->enum_name || !*text || *end)
        parser->error = arena_printf(parser->arena, "%s cannot be `%s`", member->name, text);
    return parser->error ? 0 : number;
}

static void parse_member(Parser *parser, const Member *member, void *item, char *text) {
    void *at = (char *)item + member->offset;
    switch (member->type) {
    case BOOL:
        *(bool *)at = parse_number(parser, member, text) != 0;
        break;
    case INT:
        *(int *)at = (int)parse_number(parser, member, text);
        break;
    case UNSIGNED:
        *(unsigned *)at = (unsigned)parse_number(parser, member, text);
        break;
    case UINT64:
        *(uint64_t *)at = (uint64_t)parse_number(parser, member, text);
        break;
    case DOUBLE:
        *(double *)at = parse_number(parser, member, text);
        break;
    case STRING:
        *(const char **)at = text;
        break;
    case STRINGS:
        while (text)
            vec_push(parser->arena, (Strings *)at, strsep(&text, ";"));
        break;
    case READINGS:
        while (text) {
            char *value = strsep(&text, ";"), *name = strsep(&value, "=");
            vec_push(parser->arena, (Readings *)at,
                     (Reading){name, .value = parse_number(parser, member, value ? value : "")});
        }
        break;
    case CPUS:
        while (text)
            CPU_SET((size_t)parse_number(parser, member, strsep(&text, ";")), (cpu_set_t *)at);
        break;
    }
}

static void add_item(Parser *parser, LineKind kind, void *item) {
    Arena *arena = parser->arena;
    Snapshot *snapshot = &parser->file->snapshot;
    const StepHeading *step = parser->last[LINE_STEP];
    Process *process = parser->last[LINE_PROCESS];
    Lookup *lookup = parser->last[LINE_LOOKUP];
    switch (kind) {
    case LINE_FAULT:
        vec_push(arena, &parser->file->answers, *(FaultAnswer *)item);
        break;
    case LINE_TARGET:
        snapshot->target = snapshot->processes.target = item;
        break;
    case LINE_PROCESS:
        *process_table_add(&snapshot->processes, process->pid, "") = *process;
        parser->last[kind] = vec_last(&snapshot->processes.all);
        break;
    case LINE_HOTTEST:
        process->hottest = item;
        break;
    case LINE_GROWTH:
        process->growth[((GrowthLine *)item)->holding] = ((GrowthLine *)item)->growth;
        break;
    case LINE_COMPILING:
        vec_push(arena, &snapshot->compiling, *(Period *)item);
        break;
    case LINE_SPAN:
        vec_push(arena, &snapshot->step_results[step->kind].spans, *(TracedSpan *)item);
        break;
    case LINE_STACK:
        vec_push(arena, &snapshot->step_results[step->kind].stacks, *(StepRow *)item);
        break;
    case LINE_NETWORK:
        vec_push(arena, &snapshot->networks, *(Network *)item);
        break;
    case LINE_COUNTER:
        vec_push(arena, &snapshot->counters, *(UseRow *)item);
        break;
    case LINE_VICTIM:
        vec_push(arena, &snapshot->victims, *(Victim *)item);
        break;
    case LINE_STEP:
        if (step->kind == STEP_COUNT)
            parser->error = "a step needs a kind";
        else
            snapshot->step_results[step->kind] =
                (StepResult){.seconds = step->seconds,
                             .until = step->until,
                             .queries = {"its first query", "its second"}};
        break;
    case LINE_ROW:
    case LINE_SECOND_ROW:
        vec_push(arena, &snapshot->step_results[step->kind].rows[kind - LINE_ROW],
                 *(StepRow *)item);
        break;
    case LINE_LOOKUP:
        *table_slot(arena, &snapshot->lookups, &lookup->key, sizeof lookup->key) = lookup;
        break;
    case LINE_FILE:
        vec_push(arena, &lookup->files, *(Descriptor *)item);
        break;
    case LINE_SOCKET:
        vec_push(arena, &lookup->sockets, *(Socket *)item);
        break;
    case LINE_MOUNT:
        vec_push(arena, &lookup->mounts, *(Mount *)item);
        break;
    default:
        break;
    }
}

static void parse_line(Parser *parser, const char *line) {
    Arena *arena = parser->arena;
    const char *first = next_word(arena, &line);
    if (!first || *first == '#')
        return;
    LineKind kind = 0;
    while (kind < LINE_KIND_COUNT && !equal(first, kinds[kind].name))
        kind++;
    if (kind == LINE_KIND_COUNT || (kinds[kind].parent && !parser->last[kinds[kind].parent])) {
        parser->error = arena_printf(arena, "no `%s` can come here", first);
        return;
    }
    void *item = kind == LINE_EXPECT    ? (void *)&parser->file->expected
                 : kind == LINE_MACHINE ? (void *)&parser->file->snapshot
                                        : arena_copy(arena, kinds[kind].defaults, kinds[kind].size);
    for (char *value; (value = next_word(arena, &line));) {
        const char *name = strsep(&value, "=");
        const Member *member = kinds[kind].members;
        while (member->name && !equal(name, member->name))
            member++;
        if (member->name && value)
            parse_member(parser, member, item, value);
        else
            parser->error = arena_printf(arena, "`%s` is no NAME=VALUE of `%s`", name, first);
    }
    parser->last[kind] = item;
    add_item(parser, kind, item);
}

SnapshotFile *snapshot_parse(Arena *arena, const char *text) {
    SnapshotFile *file = arena_new(arena, SnapshotFile);
    Parser parser = {arena, file, .error = NULL};
    file->snapshot = default_snapshot;
    file->snapshot.arena = file->snapshot.processes.arena = arena;
    add_item(&parser, LINE_TARGET, arena_new(arena, Target));
    char *rest = arena_strdup(arena, text);
    for (int number = 1; rest && !file->error; number++) {
        parse_line(&parser, strsep(&rest, "\n"));
        if (parser.error)
            file->error = arena_printf(arena, "line %d: %s", number, parser.error);
    }
    table_each (entry, &file->snapshot.lookups)
        lookup_index(arena, entry->value);
    return file;
}

// zlib reads a file that is not compressed as it is.
SnapshotFile *snapshot_read(Arena *arena, const char *path) {
    gzFile file = gzopen(path, "r");
    if (!file)
        return arena_make(arena, SnapshotFile, .error = "it cannot be read");
    Text text = {0};
    char bytes[BUFSIZ];
    for (int length; (length = gzread(file, bytes, sizeof bytes)) > 0;)
        text_append(&text, bytes, (size_t)length);
    gzclose(file);
    return snapshot_parse(arena, text_finish(&text, arena));
}
