#include "lab/shop.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lab/child.h"
#include "lab/sockets.h"
#include "lab/work.h"

// So that it is the lesson that ends first, unless it has been suspended.
enum { GRACE_SECONDS = 5 };

const char *const service_names[SERVICE_COUNT] = {"storefront", "catalog", "ledger", "indexer",
                                                  "mailer"};

bool workload_needs_root(const Workload *workload) {
    return workload->controller || workload->files[0].name;
}

Obstacle workload_obstacle(const Workload *workload, Arena *arena) {
    const char *controller = workload->controller;
    if (workload_needs_root(workload) && geteuid() != 0)
        return (Obstacle){
            controller ? "root, to make a cgroup and set its limit"
                       : "root, to make a disk of its own",
            "run it with sudo, or choose a lesson that `useq lab` lists for any user"};
    const char *root = controller ? groups_root(arena) : NULL;
    if (controller && !(root && groups_list_has(root, "cgroup.controllers", controller)))
        return (Obstacle){
            arena_printf(arena, "the %s controller of cgroup v2", controller),
            "boot with systemd.unified_cgroup_hierarchy=1, as Debian does by default"};
    if (controller && !groups_list_has(root, "cgroup.subtree_control", controller))
        return (Obstacle){
            arena_printf(arena, "the %s controller, which is switched off", controller),
            arena_printf(arena, "echo +%s | sudo tee %s/cgroup.subtree_control", controller, root)};
    if (workload->files[0].name && !disk_is_possible())
        return (Obstacle){"/dev/loop-control and /dev/fuse, to make a disk of its own",
                          "sudo modprobe -a loop fuse"};
    return (Obstacle){0};
}

static FRAME void do_chores(const Shop *shop) {
    for (;;) {
        compute(shop, MILLISECOND / 2);
        clock_nap(200 * MILLISECOND);
    }
}

static FRAME _Noreturn void run_service(const Shop *shop, Service service, uint64_t lifetime) {
    // Out of the terminal's reach: Ctrl-C is for the lesson, which then ends the services.
    setpgid(0, 0);
    child_take_name(service_names[service]);
    uint64_t seconds = lifetime / NANOSECONDS_PER_SECOND + GRACE_SECONDS;
    signal(SIGALRM, SIG_DFL);
    alarm(seconds < UINT_MAX ? (unsigned)seconds : UINT_MAX);
    require(groups_enter(&shop->groups, service_names[service]), "enter its cgroup");
    for (Service other = 0; other < SERVICE_COUNT; other++)
        if (other != service)
            close(shop->services[other].listener);
    Role *role = shop->workload->roles[service];
    (role ? role : do_chores)(shop);
    _exit(1);
}

static bool fail(Diagnostics *diagnostics, const char *action) {
    report_error(diagnostics, NO_SPAN, "the lesson cannot %s: %s", action, strerror(errno));
    return false;
}

static bool make_groups(Shop *shop, Diagnostics *diagnostics) {
    const char *controller = shop->workload->controller;
    // Where no limit is set they are only a handle for --cgroup, and the lesson can do without.
    if (geteuid() != 0 || !groups_open(&shop->groups, diagnostics->arena))
        return !controller || fail(diagnostics, "make its cgroup");
    if (controller && !groups_write(&shop->groups, ".", "cgroup.subtree_control",
                                    arena_printf(diagnostics->arena, "+%s", controller)))
        return fail(diagnostics, "use a controller in its cgroup");
    for (Service service = 0; service < SERVICE_COUNT; service++)
        if (!groups_add(&shop->groups, service_names[service]))
            return fail(diagnostics, "make a cgroup for each service");
    return true;
}

bool shop_open(Shop *shop, const Workload *workload, uint64_t lifetime, Diagnostics *diagnostics) {
    *shop = (Shop){workload, .turns_per_millisecond = compute_calibrate()};
    void *board =
        mmap(NULL, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (board == MAP_FAILED)
        return fail(diagnostics, "get memory");
    shop->board = board;
    const char *action = workload->files[0].name ? disk_open(&shop->disk, workload->files) : NULL;
    if (action)
        return fail(diagnostics, action);
    if (!make_groups(shop, diagnostics))
        return false;
    for (Service service = 0; service < SERVICE_COUNT; service++) {
        shop->services[service].listener = socket_listen(&shop->services[service].port);
        if (shop->services[service].listener < 0)
            return fail(diagnostics, "listen on 127.0.0.1");
    }
    for (Service service = 0; service < SERVICE_COUNT; service++) {
        int pid = child_fork(SIGKILL);
        if (pid < 0)
            return fail(diagnostics, "start a process");
        if (pid == 0)
            run_service(shop, service, lifetime);
        shop->services[service].pid = pid;
    }
    return true;
}

bool shop_set_fault(const Shop *shop, bool is_faulty, Diagnostics *diagnostics) {
    if (shop->workload->configure && !shop->workload->configure(shop, is_faulty))
        return fail(diagnostics, "change its own settings");
    shop->board->is_faulty = is_faulty;
    syscall(SYS_futex, &shop->board->is_faulty, FUTEX_WAKE, INT_MAX);
    return true;
}

bool shop_is_whole(Shop *shop, Diagnostics *diagnostics) {
    for (Service service = 0; service < SERVICE_COUNT; service++) {
        int *pid = &shop->services[service].pid;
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

bool shop_close(Shop *shop, Diagnostics *diagnostics) {
    // All stop before any dies, so that none complains of a peer that has gone.
    static const int signals[] = {SIGSTOP, SIGKILL};
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        for (Service service = 0; service < SERVICE_COUNT; service++)
            if (shop->services[service].pid)
                kill(shop->services[service].pid, signals[i]);
    // A process that is held to a quota would be slow even to die.
    if (shop->board && shop->board->is_faulty && shop->workload->configure)
        shop->workload->configure(shop, false);
    for (Service service = 0; service < SERVICE_COUNT; service++) {
        if (shop->services[service].pid)
            waitpid(shop->services[service].pid, NULL, 0);
        if (shop->services[service].port)
            close(shop->services[service].listener);
    }
    bool is_disk_gone = disk_close(&shop->disk), are_groups_gone = groups_close(&shop->groups);
    if (!is_disk_gone)
        report_warning(diagnostics, NO_SPAN,
                       "another program has %s open: it goes when that program closes it",
                       shop->disk.path);
    if (!are_groups_gone)
        report_warning(diagnostics, NO_SPAN,
                       "the cgroup %s is still in use: the next lesson will remove it",
                       shop->groups.path);
    if (shop->board)
        munmap(shop->board, sizeof(Board));
    return is_disk_gone && are_groups_gone;
}
