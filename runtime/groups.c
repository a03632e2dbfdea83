// Keeps the names and the marks of cgroups up to date: see stdlib/containers.useq.
#include <bpf/bpf.h>
#include <unistd.h>

#include "host/kernel/machine.h"
#include "host/proc/foreign_files.h"
#include "host/services/members.h"
#include "runtime/run_state.h"

// A runtime may write a container's name just after it has made the cgroup.
#define FIRST_RETRY (10 * MILLISECOND)
#define LAST_RETRY (10 * NANOSECONDS_PER_SECOND)

// After so many new groups, the marks of those that have gone are dropped.
enum { MADE_BETWEEN_SWEEPS = MAX_MARKS / 8 };

typedef struct {
    uint64_t id;
    const NamedGroup *group;
    uint64_t marks;
    bool has_started;
    uint64_t marks_at_start;
    bool is_late, is_listed;
} MarkedGroup;

static uint64_t key_of_path(const char *path) {
    uint64_t key = 0;
    for (; *path; path++)
        key = (key ^ (uint8_t)*path) * PATH_KEY_PRIME;
    return key | 1ULL << 63;
}

static int mark_map(const Run *run) {
    return run->maps.items[run->plan->mark_map].fd;
}

static uint64_t target_marks(const Run *run) {
    return target_mark_mask(&run->options->target);
}

static void note_late(Run *run, MarkedGroup *marked) {
    run->groups.late_count += !marked->is_late;
    marked->is_late = true;
}

// They joined while the probes took the group for an outsider's.
static void follow_members(Run *run, const NamedGroup *group) {
    Arena scratch = {0};
    const char *folder = directory_folder(run->decoder.directory, &scratch, group->path);
    Pids members = folder ? members_of_folder(&scratch, folder) : (Pids){0};
    vec_each (pid, &members)
        target_uprobes_follow(run->probes.target_uprobes, *pid, *pid, FOLLOW_JOINED);
    arena_free(&scratch);
}

static MarkedGroup *marked_group(Run *run, const NamedGroup *group, uint64_t id) {
    MarkedGroup *marked = table_find(&run->groups.by_id, &id, sizeof id);
    if (!marked) {
        marked = arena_make(run->arena, MarkedGroup, id, .group = group);
        *table_slot(run->arena, &run->groups.by_id, &marked->id, sizeof id) = marked;
    }
    return marked;
}

// Without `with_cgroups`, they are the marks of any group that takes its path.
static uint64_t marks_of(const Run *run, const NamedGroup *group, bool with_cgroups) {
    const GroupNames *names = &run->plan->group_names;
    uint64_t marks = 0;
    for (size_t i = 0; i < names->count; i++)
        if ((with_cgroups || names->items[i].kind != GROUP_CGROUP) &&
            directory_matches(run->decoder.directory, group, &names->items[i]))
            marks |= 1ULL << i;
    return marks;
}

static void mark_path(const Run *run, const NamedGroup *group) {
    uint64_t key = key_of_path(group->path), marks = marks_of(run, group, false);
    bpf_map_update_elem(mark_map(run), &key, &marks, BPF_ANY);
}

static void mark(Run *run, MarkedGroup *marked) {
    uint64_t marks = marks_of(run, marked->group, true), in_kernel = 0;
    if (marks == marked->marks)
        return;
    marked->marks = marks;
    run->groups.seen |= marks;
    bpf_map_lookup_elem(mark_map(run), &marked->id, &in_kernel);
    if (bpf_map_update_elem(mark_map(run), &marked->id, &marks, BPF_ANY) != 0 ||
        (marked->has_started && marks & ~marked->marks_at_start))
        note_late(run, marked);
    mark_path(run, marked->group);
    if (run->control->is_live && marks & target_marks(run) && !(in_kernel & target_marks(run)))
        follow_members(run, marked->group);
}

static void retry_soon(Run *run) {
    run->groups.retry_after = FIRST_RETRY;
    run->groups.due = clock_now() + FIRST_RETRY;
}

// Returns whether some group still lacks a name. Where records were lost, one that is news may have
// been running for some time.
static bool look_at_all(Run *run, bool were_records_lost) {
    Arena scratch = {0};
    NamedGroups present = directory_list(run->decoder.directory, &scratch);
    bool lacks_name = false;
    vec_each (group, &present) {
        bool is_new = !table_find(&run->groups.by_id, &(*group)->id, sizeof(uint64_t));
        MarkedGroup *marked = marked_group(run, *group, (*group)->id);
        if (is_new && were_records_lost) {
            marked->has_started = true;
            bpf_map_lookup_elem(mark_map(run), &marked->id, &marked->marks_at_start);
        }
        marked->is_listed = true;
        mark(run, marked);
        lacks_name |= (*group)->lacks_name;
    }
    arena_free(&scratch);
    return lacks_name;
}

static void sweep(Run *run) {
    table_each (entry, &run->groups.by_id)
        ((MarkedGroup *)entry->value)->is_listed = false;
    look_at_all(run, false);
    table_each (entry, &run->groups.by_id) {
        MarkedGroup *marked = entry->value;
        if (marked->is_listed || !marked->marks)
            continue;
        marked->marks = 0;
        bpf_map_delete_elem(mark_map(run), &marked->id);
        if (marked->group->id == marked->id)
            bpf_map_delete_elem(mark_map(run), &(uint64_t){key_of_path(marked->group->path)});
    }
}

// Where systemd will put a service that is not running.
static void expect_units(Run *run) {
    const GroupNames *names = &run->plan->group_names;
    vec_each (name, names) {
        if (name->kind != GROUP_UNIT || has_wildcard(name->text))
            continue;
        const char *path = arena_printf(run->arena, "/system.slice/%s", name->text);
        mark_path(run, directory_add(run->decoder.directory, path, 0));
    }
}

// "*" asks only whether there is any.
static bool is_absent(const Run *run, size_t index) {
    return !(run->groups.seen >> index & 1) &&
           !equal(run->plan->group_names.items[index].text, "*");
}

static const char *name_text(const Run *run, size_t index) {
    const GroupName *name = &run->plan->group_names.items[index];
    return arena_printf(run->arena, "%s %s", group_kind_names[name->kind],
                        program_quote(run->arena, name->text));
}

void groups_prepare(Run *run) {
    run->groups.due = NEVER;
    if (run->plan->mark_map == NONE)
        return;
    expect_units(run);
    look_at_all(run, false);
    const GroupNames *names = &run->plan->group_names;
    for (size_t i = 0; i < names->count; i++)
        if (is_absent(run, i) && !(target_marks(run) >> i & 1))
            report_warning(
                run->diagnostics, NO_SPAN, "no %s is running yet%s", name_text(run, i),
                directory_alternatives(run->decoder.directory, run->arena, &names->items[i]));
}

void groups_start(Run *run) {
    if (run->plan->mark_map != NONE && look_at_all(run, false))
        retry_soon(run);
}

void groups_note_made(Run *run, uint64_t id, const char *path) {
    // The probe's path is from the machine's root, and useq's own are from its namespace's.
    if (machine_in_cgroup_namespace())
        directory_list(run->decoder.directory, &run->scratch);
    const NamedGroup *group = directory_find(run->decoder.directory, id);
    group = group ? group : directory_add(run->decoder.directory, path, id);
    mark(run, marked_group(run, group, id));
    if (group->lacks_name)
        retry_soon(run);
    if (++run->groups.made_count % MADE_BETWEEN_SWEEPS == 0)
        sweep(run);
}

static bool is_probed(const Plan *plan, const char *path) {
    vec_each (program, &plan->programs) {
        const char *last_path = NULL;
        vec_each (probe, &program->probes) {
            if (probe->path && probe->path != last_path && paths_share_file(probe->path, path))
                return true;
            last_path = probe->path;
        }
    }
    return false;
}

// A container of another image has other files at the same paths, and those have no probes.
static void compare_probed_files(Run *run, int pid) {
    const char *root = arena_printf(&run->scratch, "/proc/%d/root", pid);
    if (paths_share_file(root, "/"))
        return;
    Table seen = {0};
    vec_each (program, &run->plan->programs) {
        vec_each (probe, &program->probes) {
            const char *name = probe->file.name_in_root;
            int fd = name && table_add_name(&run->scratch, &seen, name)
                         ? open_regular_file(root, name)
                         : -1;
            if (fd < 0)
                continue;
            if (!is_probed(run->plan, arena_printf(&run->scratch, "/proc/self/fd/%d", fd)))
                run->groups.unprobed_file = name;
            close(fd);
        }
    }
}

void groups_note_started(Run *run, uint64_t id, uint64_t marks, int pid) {
    MarkedGroup *marked = table_find(&run->groups.by_id, &id, sizeof id);
    if (!marked)
        return;
    if (marked->group->lacks_name)
        directory_add(run->decoder.directory, marked->group->path, 0);
    mark(run, marked);
    marked->has_started = true;
    marked->marks_at_start = marks;
    if (marked->marks & ~marks)
        note_late(run, marked);
    if (marked->marks & target_marks(run))
        compare_probed_files(run, pid);
}

static uint64_t lost_records(const Run *run) {
    uint64_t lost = 0;
    for (size_t i = 0; i < run->plan->counters.count; i++)
        if (run->plan->counters.items[i].kind == COUNTER_LOST_EVENTS)
            lost += run_counter(run, (int)i);
    return lost;
}

void groups_catch_up(Run *run, bool is_last) {
    GroupWatch *watch = &run->groups;
    if (run->plan->mark_map == NONE)
        return;
    uint64_t lost = lost_records(run), now = clock_now();
    if (lost != watch->lost_records)
        watch->due = clock_earlier(watch->due, now + NANOSECONDS_PER_SECOND);
    if (watch->due == NEVER || (now < watch->due && !is_last))
        return;
    bool lacks_name = look_at_all(run, lost != watch->lost_records);
    watch->lost_records = lost;
    watch->retry_after *= 2;
    watch->due = lacks_name && watch->retry_after && watch->retry_after < LAST_RETRY
                     ? now + watch->retry_after
                     : NEVER;
    watch->retry_after = watch->due == NEVER ? 0 : watch->retry_after;
}

static const char *unprobed_text(const Run *run) {
    return arena_printf(run->arena,
                        "a container started with another copy of %s, and that has no probes",
                        run->groups.unprobed_file);
}

const char *groups_doubt(const Run *run, const PlanQuery *query) {
    uint64_t wanted = query->goal->wanted_groups | target_marks(run);
    for (size_t i = 0; i < run->plan->group_names.count && run->plan->mark_map != NONE; i++)
        if (wanted >> i & 1 && is_absent(run, i))
            return arena_printf(run->arena, "no %s ran", name_text(run, i));
    return run->groups.unprobed_file ? unprobed_text(run) : NULL;
}

void groups_report(Run *run) {
    for (size_t i = 0; i < run->plan->group_names.count && run->plan->mark_map != NONE; i++)
        if (is_absent(run, i))
            report_warning(run->diagnostics, NO_SPAN, "no %s ran during the trace",
                           name_text(run, i));
    if (run->groups.unprobed_file)
        report_warning(run->diagnostics, NO_SPAN, "%s", unprobed_text(run));
}
