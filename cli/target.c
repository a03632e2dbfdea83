// From -c, -p, --cgroup, --container, --pod and --unit to the run's target.
#include <string.h>

#include "cli/commands.h"
#include "host/kernel/machine.h"
#include "host/kernel/own_container.h"
#include "host/proc/cgroup.h"
#include "host/services/directory.h"

const char *first_target_flag(const Options *options, Arena *arena) {
    if (options->target_command || options->target_pids.count)
        return options->target_command ? "-c" : "-p";
    return options->target_groups.count
               ? arena_printf(arena, "--%s", group_kind_names[options->target_groups.items[0].kind])
               : NULL;
}

const char *target_flags(const Options *options, Arena *arena) {
    Text text = {0};
    if (options->target_command)
        text_printf(&text, "-c %s", shell_quote(arena, options->target_command));
    vec_each (pid, &options->target_pids)
        if (pid == options->target_pids.items)
            text_printf(text_separate(&text, " "), "-p %d", *pid);
        else
            text_printf(&text, ",%d", *pid);
    vec_each (group, &options->target_groups)
        text_printf(text_separate(&text, " "), "--%s %s", group_kind_names[group->kind],
                    shell_quote(arena, group->text));
    return text_finish(&text, arena);
}

typedef struct {
    Diagnostics *diagnostics;
    Target *target;
    GroupDirectory *directory;
    Strings descriptions;
} TargetSet;

static void add_cgroup(TargetSet *set, const char *path) {
    Arena *arena = set->diagnostics->arena;
    Target one = {0};
    const char *problem = cgroup_find(arena, path, &one);
    if (problem || one.cgroup_controller) {
        report_error(set->diagnostics, NO_SPAN, "%s",
                     problem ? problem : "a version 1 cgroup must be a run's only target");
        return;
    }
    vec_push(arena, &set->target->groups,
             (GroupName){GROUP_CGROUP, one.cgroup_path, one.cgroup_id});
    vec_push(arena, &set->descriptions, one.description);
}

// A pod's name alone will do where only one namespace has it.
static bool settle_namespace(TargetSet *set, GroupName *name) {
    Arena *arena = set->diagnostics->arena;
    GroupName anywhere = {GROUP_POD, .text = arena_printf(arena, "*/%s", name->text)};
    NamedGroups found = directory_select(set->directory, arena, &(GroupNames){&anywhere, 1, 1});
    Strings choices = {0};
    vec_each (group, &found) {
        const char *pod = (*group)->names[GROUP_POD];
        const char *choice =
            arena_printf(arena, "%.*s/%s", (int)strcspn(pod, "/"), pod, name->text);
        if (!vec_any(known, &choices, equal(*known, choice)))
            vec_push(arena, &choices, choice);
    }
    if (choices.count > 1)
        diagnostic_help(report_error(set->diagnostics, NO_SPAN,
                                     "several namespaces have a pod named %s", name->text),
                        "write %s", list_in_words(arena, &choices, "or"));
    else if (choices.count)
        name->text = choices.items[0];
    return choices.count <= 1;
}

static void add_named(TargetSet *set, GroupName name) {
    Arena *arena = set->diagnostics->arena;
    const char *kind = group_kind_names[name.kind];
    if (!set->directory)
        set->directory = directory_open(arena, NULL);
    name.text = group_name_in_full(arena, name.kind, name.text);
    if (name.kind == GROUP_POD && !strchr(name.text, '/') && !settle_namespace(set, &name))
        return;
    size_t count = directory_select(set->directory, arena, &(GroupNames){&name, 1, 1}).count;
    // A container that cannot see the others would wait for ever for one that is running.
    const char *advice = count ? NULL : container_advice_on_names();
    if (advice)
        diagnostic_help(report_error(set->diagnostics, NO_SPAN,
                                     "no %s %s can be seen from useq's container", kind, name.text),
                        "%s", advice);
    else if (!count && !directory_expects(set->directory, &name))
        report_error(set->diagnostics, NO_SPAN, "there is no %s %s%s", kind, name.text,
                     directory_alternatives(set->directory, arena, &name));
    vec_push(arena, &set->target->groups, name);
    vec_push(arena, &set->descriptions,
             arena_printf(arena, "%s %s%s", kind, name.text,
                          count > 1 ? arena_printf(arena, " (%zu of them)", count)
                          : count   ? ""
                                    : " (not running)"));
}

// A command bounds the run. Without one, processes do, unless a group may outlast them.
static void add_process(TargetSet *set, Options *options, int pid) {
    Arena *arena = set->diagnostics->arena;
    TargetProcess process = {0};
    Target one = {0};
    if (!process_watch(&process, pid, &one, set->diagnostics))
        return;
    vec_push(arena, &set->target->pids, pid);
    vec_push(arena, &set->descriptions, one.description);
    if (options->target_command || options->target_groups.count)
        process_close(&process);
    else
        process_wait_also_for(&options->process, process, arena);
}

// The command, if there is one, has been prepared.
static bool find_set(Options *options, Target *target, Diagnostics *diagnostics) {
    Arena *arena = diagnostics->arena;
    size_t errors = diagnostics->error_count;
    TargetSet set = {diagnostics, .target = target};
    target->pids = (Indexes){0};
    target->groups = (GroupNames){0};
    if (target->command_pid) {
        vec_push(arena, &target->pids, target->command_pid);
        vec_push(arena, &set.descriptions, target->description);
    }
    vec_each (pid, &options->target_pids)
        add_process(&set, options, *pid);
    vec_each (group, &options->target_groups)
        if (group->kind == GROUP_CGROUP)
            add_cgroup(&set, group->text);
        else
            add_named(&set, *group);
    target->kind = TARGET_SET;
    target->pid = 0;
    target->description = list_in_words(arena, &set.descriptions, "and");
    return errors == diagnostics->error_count;
}

static bool find_running(Options *options, Target *target, Diagnostics *diagnostics) {
    const GroupNames *groups = &options->target_groups;
    size_t count = !!options->target_command + options->target_pids.count + groups->count;
    if (count > 1 || (groups->count && groups->items[0].kind != GROUP_CGROUP))
        return find_set(options, target, diagnostics);
    if (options->target_pids.count)
        return process_watch(&options->process, options->target_pids.items[0], target, diagnostics);
    const char *problem =
        groups->count ? cgroup_find(diagnostics->arena, groups->items[0].text, target) : NULL;
    if (problem)
        report_error(diagnostics, NO_SPAN, "%s", problem);
    return !problem;
}

bool find_target(Options *options, Diagnostics *diagnostics) {
    TargetProcess *process = &options->process;
    Target *target = &options->compile.target;
    RunOptions *run = &options->run;
    bool owns_stdout = !run->output.path && run->output.format != &text_format;
    bool is_found = !options->target_command || process_prepare(process, options->target_command,
                                                                owns_stdout, target, diagnostics);
    // Only now, since the command is to see the mounts that it would see without useq.
    machine_mount_own_proc();
    is_found = is_found && find_running(options, target, diagnostics);
    if (is_found && target->kind == TARGET_NONE && is_in_container() && machine_in_pid_namespace())
        diagnostic_help(report_warning(diagnostics, NO_SPAN,
                                       "useq's container cannot see the machine's processes"),
                        "%s", container_advice(NEEDS_PROCESSES, NULL));
    // As a saved run keeps it.
    const char *flags = target_flags(options, diagnostics->arena);
    run->output.settings.target =
        *flags ? arena_printf(diagnostics->arena, "%s%s", target->sees_all ? "-a " : "", flags)
               : "none";
    run->target = *target;
    run->process = process->pid ? process : NULL;
    return is_found;
}
