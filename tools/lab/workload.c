#include "tools/lab/workload.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host/proc/cgroup.h"
#include "tools/lab/child.h"
#include "tools/lab/sockets.h"
#include "tools/lab/work.h"

// So that it is the lesson that ends first, unless it has been suspended.
enum { GRACE_SECONDS = 5 };

const char *const service_names[SERVICE_COUNT] = {"storefront", "catalog", "ledger", "indexer",
                                                  "mailer"};

bool workload_needs_root(const WorkloadSpec *spec) {
    return spec->controller || spec->files[0].name;
}

Obstacle workload_obstacle(const WorkloadSpec *spec, Arena *arena) {
    const char *controller = spec->controller;
    if (workload_needs_root(spec) && geteuid() != 0)
        return (Obstacle){
            controller ? "root, to make a cgroup and set its limit"
                       : "root, to make a disk of its own",
            "run it with sudo, or choose a lesson that `useq lab` lists for any user"};
    const char *root = controller ? groups_root(arena) : NULL;
    if (controller && !(root && cgroup_file_lists(root, "cgroup.controllers", controller)))
        return (Obstacle){
            arena_printf(arena, "the %s controller of cgroup v2", controller),
            "boot with systemd.unified_cgroup_hierarchy=1, as Debian does by default"};
    if (controller && !cgroup_file_lists(root, "cgroup.subtree_control", controller))
        return (Obstacle){
            arena_printf(arena, "the %s controller, which is switched off", controller),
            arena_printf(arena, "echo +%s | sudo tee %s/cgroup.subtree_control", controller, root)};
    if (spec->files[0].name && !disk_is_possible())
        return (Obstacle){"/dev/loop-control and /dev/fuse, to make a disk of its own",
                          "sudo modprobe -a loop fuse"};
    return (Obstacle){0};
}

static FRAME void do_chores(const Workload *workload) {
    for (;;) {
        compute(workload, MILLISECOND / 2);
        clock_nap(200 * MILLISECOND);
    }
}

static FRAME _Noreturn void run_service(const Workload *workload, Service service,
                                        uint64_t lifetime) {
    // Out of the terminal's reach: Ctrl-C is for the lesson, which then ends the services.
    setpgid(0, 0);
    child_take_name(service_names[service]);
    uint64_t seconds = lifetime / NANOSECONDS_PER_SECOND + GRACE_SECONDS;
    signal(SIGALRM, SIG_DFL);
    alarm(seconds < UINT_MAX ? (unsigned)seconds : UINT_MAX);
    require(groups_enter(&workload->groups, service_names[service]), "enter its cgroup");
    for (Service other = 0; other < SERVICE_COUNT; other++)
        if (other != service)
            close(workload->services[other].listener);
    Role *role = workload->spec->roles[service];
    (role ? role : do_chores)(workload);
    _exit(1);
}

static bool fail(Diagnostics *diagnostics, const char *action) {
    report_error(diagnostics, NO_SPAN, "the lesson cannot %s: %s", action, strerror(errno));
    return false;
}

static bool make_groups(Workload *workload, Diagnostics *diagnostics) {
    const char *controller = workload->spec->controller;
    // Where no limit is set they are only a handle for --cgroup, and the lesson can do without.
    if (geteuid() != 0 || !groups_open(&workload->groups, diagnostics->arena))
        return !controller || fail(diagnostics, "make its cgroup");
    if (controller && !groups_write(&workload->groups, ".", "cgroup.subtree_control",
                                    arena_printf(diagnostics->arena, "+%s", controller)))
        return fail(diagnostics, "use a controller in its cgroup");
    for (Service service = 0; service < SERVICE_COUNT; service++)
        if (!groups_add(&workload->groups, service_names[service]))
            return fail(diagnostics, "make a cgroup for each service");
    return true;
}

bool workload_open(Workload *workload, const WorkloadSpec *spec, uint64_t lifetime,
                   Diagnostics *diagnostics) {
    *workload = (Workload){spec, .turns_per_millisecond = compute_calibrate()};
    void *board =
        mmap(NULL, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (board == MAP_FAILED)
        return fail(diagnostics, "get memory");
    workload->board = board;
    const char *action = spec->files[0].name ? disk_open(&workload->disk, spec->files) : NULL;
    if (action)
        return fail(diagnostics, action);
    if (!make_groups(workload, diagnostics))
        return false;
    for (Service service = 0; service < SERVICE_COUNT; service++) {
        workload->services[service].listener = socket_listen(&workload->services[service].port);
        if (workload->services[service].listener < 0)
            return fail(diagnostics, "listen on 127.0.0.1");
    }
    for (Service service = 0; service < SERVICE_COUNT; service++) {
        int pid = child_fork(SIGKILL);
        if (pid < 0)
            return fail(diagnostics, "start a process");
        if (pid == 0)
            run_service(workload, service, lifetime);
        workload->services[service].pid = pid;
    }
    return true;
}

bool workload_set_fault(const Workload *workload, bool is_faulty, Diagnostics *diagnostics) {
    if (workload->spec->configure && !workload->spec->configure(workload, is_faulty))
        return fail(diagnostics, "change its own settings");
    workload->board->is_faulty = is_faulty;
    syscall(SYS_futex, &workload->board->is_faulty, FUTEX_WAKE, INT_MAX);
    return true;
}

bool workload_is_whole(Workload *workload, Diagnostics *diagnostics) {
    for (Service service = 0; service < SERVICE_COUNT; service++) {
        int *pid = &workload->services[service].pid;
        if (*pid && waitpid(*pid, NULL, WNOHANG) == *pid) {
            *pid = 0;
            report_error(diagnostics, NO_SPAN,
                         "%s has ended, and the lesson cannot go on without it",
                         service_names[service]);
            return false;
        }
    }
    return true;
}

bool workload_close(Workload *workload, Diagnostics *diagnostics) {
    // All stop before any dies, so that none complains of a peer that has gone.
    static const int signals[] = {SIGSTOP, SIGKILL};
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        for (Service service = 0; service < SERVICE_COUNT; service++)
            if (workload->services[service].pid)
                kill(workload->services[service].pid, signals[i]);
    // A process that is held to a quota would be slow even to die.
    if (workload->board && workload->board->is_faulty && workload->spec->configure)
        workload->spec->configure(workload, false);
    for (Service service = 0; service < SERVICE_COUNT; service++) {
        if (workload->services[service].pid)
            waitpid(workload->services[service].pid, NULL, 0);
        if (workload->services[service].port)
            close(workload->services[service].listener);
    }
    bool is_disk_gone = disk_close(&workload->disk),
         are_groups_gone = groups_close(&workload->groups);
    if (!is_disk_gone)
        report_warning(diagnostics, NO_SPAN,
                       "another program has %s open: it goes when that program closes it",
                       workload->disk.path);
    if (!are_groups_gone)
        report_warning(diagnostics, NO_SPAN,
                       "the cgroup %s is still in use: the next lesson will remove it",
                       workload->groups.path);
    if (workload->board)
        munmap(workload->board, sizeof(Board));
    return is_disk_gone && are_groups_gone;
}
