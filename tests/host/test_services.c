// The names of cgroups, from folders and files that are laid out as each runtime lays out its own.
#include <pwd.h>
#include <string.h>

#include "host/services/directory.h"
#include "tests/host/support.h"

#define ID "4f1c9a7be02d83566c0de1ab94f7325d8e6b0a17c3d2f9458b7e61a0c5d3e2f1"
#define OTHER_ID "9b2e77d01c5a4f38e6d0b1a2c3f4958677e8d9c0b1a2f3e4d5c6b7a8990f1e2d"
#define SHORT_ID "4f1c9a7be02d"
#define UID "0d6c2b1e-7f3a-4c59-9e88-51a2b3c4d5e6"
#define SLICED_UID "0d6c2b1e_7f3a_4c59_9e88_51a2b3c4d5e6"
#define POD_SLICE                                                                                  \
    "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod" SLICED_UID ".slice"
#define DOCKER_FILE "var/lib/docker/containers/" ID "/config.v2.json"
#define PODMAN_FILE "containers/storage/overlay-containers/containers.json"
#define BUNDLES "run/containerd/io.containerd.runtime.v2.task/"
#define USER_MANAGER "/user.slice/user-65534.slice/user@65534.service"

static void put(Bench *bench, const char *path, const char *text) {
    shell(bench, "mkdir -p \"$(dirname '%s')\"", path);
    write_file(path, text);
}

static void make_group(Bench *bench, const char *path) {
    shell(bench, "mkdir -p 'sys/fs/cgroup%s'", path);
}

static GroupDirectory *open_here(Bench *bench) {
    return directory_open(bench->arena, bench->folder);
}

// "container pod unit", with `-` for none.
static const char *names_in(Bench *bench, GroupDirectory *directory, const char *path) {
    const NamedGroup *group = directory_add(directory, path, 0);
    Text text = {0};
    for (GroupKind kind = 0; kind < GROUP_CGROUP; kind++)
        text_add(text_separate(&text, " "), group->names[kind] ? group->names[kind] : "-");
    return text_finish(&text, bench->arena);
}

#define assert_names(path, expected)                                                               \
    assert_string_equal(names_in(bench, open_here(bench), path), expected)

static void a_unit_is_the_first_that_is_no_slice(void **state) {
    Bench *bench = *state;
    assert_names("/", "- - -");
    assert_names("/system.slice", "- - -");
    assert_names("/jobs/nightly", "- - -");
    assert_names("/init.scope", "- - init.scope");
    assert_names("/system.slice/nginx.service", "- - nginx.service");
    assert_names("/system.slice/nginx.service/workers/a.scope", "- - nginx.service");
    assert_names("/system.slice/system-getty.slice/getty@tty1.service", "- - getty@tty1.service");
    assert_names("/system.slice/_cpu.service", "- - cpu.service");
    assert_names("/user.slice/user-1000.slice/session-3.scope", "- - session-3.scope");
    assert_names(USER_MANAGER "/app.slice", "- - user@65534.service");
    assert_names(USER_MANAGER "/app.slice/sync.service", "- - sync.service");
}

static void docker_is_read_under_either_driver(void **state) {
    Bench *bench = *state;
    assert_names("/docker/" ID, SHORT_ID " - -");
    put(bench, DOCKER_FILE,
        "{\"ID\":\"" ID "\",\"MountPoints\":{\"/d\":{\"Name\":\"volume\"}},"
        "\"Config\":{\"Name\":\"x\"},\"Name\":\"/web\"}");
    assert_names("/docker/" ID, "web - -");
    assert_names("/system.slice/docker-" ID ".scope", "web - docker-" ID ".scope");
    // What a container calls its own cgroups counts for nothing.
    assert_names("/docker/" ID "/system.slice/nginx.service", "web - -");
    assert_names("/docker/" ID "/docker/" OTHER_ID, "web - -");
}

static void settings_can_move_the_files(void **state) {
    Bench *bench = *state;
    put(bench, "etc/docker/daemon.json", "{\"data-root\": \"/srv/docker\"}");
    put(bench, "srv/docker/containers/" ID "/config.v2.json", "{\"Name\":\"/web\"}");
    put(bench, "etc/containers/storage.conf",
        "[storage]\n# graphroot = \"/no\"\ngraphroot = \"/srv/containers/storage\"\n");
    put(bench, "srv/" PODMAN_FILE, "[{\"id\":\"" OTHER_ID "\",\"names\":[\"db\"]}]");
    assert_names("/docker/" ID, "web - -");
    assert_names("/libpod_parent/libpod-" OTHER_ID, "db - -");
}

static void podman_s_monitors_and_pods_are_no_containers(void **state) {
    Bench *bench = *state;
    put(bench, "var/lib/" PODMAN_FILE,
        "[{\"id\":\"" OTHER_ID "\"},{\"id\":\"" ID "\",\"names\":[\"web\",\"alias\"]}]");
    assert_names("/machine.slice/libpod-" ID ".scope/container", "web - libpod-" ID ".scope");
    assert_names("/libpod_parent/" OTHER_ID "/libpod-" ID, "web - -");
    assert_names("/system.slice/web.service/libpod-payload-" ID, "web - web.service");
    assert_names("/machine.slice/libpod-conmon-" ID ".scope", "- - libpod-conmon-" ID ".scope");
    assert_names("/libpod_parent/libpod-" OTHER_ID, "9b2e77d01c5a - -");
}

static void a_user_names_only_their_own_containers(void **state) {
    Bench *bench = *state;
    const struct passwd *user = getpwuid(65534);
    skip_unless(user, "there is no user 65534");
    put(bench, arena_printf(bench->arena, ".%s/.local/share/" PODMAN_FILE, user->pw_dir),
        "[{\"id\":\"" OTHER_ID "\",\"names\":[\"mine\"]},{\"id\":\"" ID "\",\"names\":[\"x\"]}]");
    put(bench, DOCKER_FILE, "{\"Name\":\"/web\"}");
    GroupDirectory *directory = open_here(bench);
    assert_string_equal(
        names_in(bench, directory, USER_MANAGER "/user.slice/libpod-" OTHER_ID ".scope/container"),
        "mine - libpod-" OTHER_ID ".scope");
    assert_string_equal(names_in(bench, directory, "/docker/" ID), "web - -");
}

static void containerd_gives_the_container_and_the_pod(void **state) {
    Bench *bench = *state;
#define OF_POD                                                                                     \
    "\"io.kubernetes.cri.sandbox-name\":\"cart-7d9f\",\"io.kubernetes.cri.sandbox-namespace\":"    \
    "\"shop\",\"io.kubernetes.cri.sandbox-uid\":\"" UID "\""
    put(bench, BUNDLES "k8s.io/" ID "/config.json",
        "{\"annotations\":{\"io.kubernetes.cri.container-name\":\"app\"," OF_POD "}}");
    put(bench, BUNDLES "k8s.io/" OTHER_ID "/config.json",
        "{\"annotations\":{\"io.kubernetes.cri.container-type\":\"sandbox\"," OF_POD "}}");
    assert_names(POD_SLICE, "- shop/cart-7d9f -");
    assert_names(POD_SLICE "/cri-containerd-" ID ".scope",
                 "app shop/cart-7d9f cri-containerd-" ID ".scope");
    assert_names("/kubepods/burstable/pod" UID "/" ID, "app shop/cart-7d9f -");
    assert_names("/kubepods/pod" UID "/" OTHER_ID, "- shop/cart-7d9f -");
    assert_names("/system.slice/containerd.service/kubepods-pod" SLICED_UID
                 ".slice:cri-containerd:" ID,
                 "app shop/cart-7d9f containerd.service");
}

static void nerdctl_and_ctr_name_theirs_differently(void **state) {
    Bench *bench = *state;
    put(bench, BUNDLES "default/" ID "/config.json",
        "{\"annotations\":{\"nerdctl/name\":\"web\"}}");
    put(bench, BUNDLES "default/cache/config.json",
        "{\"linux\":{\"cgroupsPath\":\"/default/cache\"}}");
    assert_names("/default/" ID, "web - -");
    assert_names("/default/cache/inner", "cache - -");
    assert_names("/default/other", "- - -");
}

static void the_kubelet_s_logs_and_cri_o_s_names_give_the_pod(void **state) {
    Bench *bench = *state;
    put(bench, "var/log/pods/shop_cart-7d9f_" UID "/app/0.log", "");
    assert_names("/kubepods/pod" UID "/" ID, SHORT_ID " shop/cart-7d9f -");
    put(bench, "var/log/containers/cart-7d9f_shop_side-car-" ID ".log", "");
    assert_names("/kubepods/pod" UID "/" ID, "side-car shop/cart-7d9f -");
    shell(bench, "rm -r var/log");
    put(bench, "var/lib/" PODMAN_FILE,
        "[{\"id\":\"" ID "\",\"names\":[\"k8s_app_cart-7d9f_shop_" UID "_0\"]},"
        "{\"id\":\"" OTHER_ID "\",\"names\":[\"k8s_POD_cart-7d9f_shop_" UID "_0\"]}]");
    assert_names("/kubepods/pod" UID "/crio-" ID, "app shop/cart-7d9f -");
    assert_names("/kubepods/pod" UID "/crio-" OTHER_ID, "- shop/cart-7d9f -");
    assert_names("/kubepods/pod" UID "/crio-conmon-" ID, "- shop/cart-7d9f -");
}

static void a_name_may_come_late_and_then_stays(void **state) {
    Bench *bench = *state;
    GroupDirectory *directory = open_here(bench);
    put(bench, DOCKER_FILE, "{\"Name\":\"/web\",");
    assert_string_equal(names_in(bench, directory, "/docker/" ID), SHORT_ID " - -");
    put(bench, DOCKER_FILE, "{\"Name\":\"/web\"}");
    assert_string_equal(names_in(bench, directory, "/docker/" ID), "web - -");
    shell(bench, "rm -r var");
    assert_string_equal(names_in(bench, directory, "/docker/" ID "/inner"), "web - -");
}

static void a_damaged_file_gives_no_name(void **state) {
    Bench *bench = *state;
    Text deep = {0};
    text_repeat(&deep, "{\"Name\":[", 100000);
    const char *texts[] = {"",
                           "\"/web\"",
                           "{\"Name\":7}",
                           "{\"Name\":\"/\"}",
                           "{\"Name\":\"/a\\u001b[2J\"}",
                           text_finish(&deep, bench->arena)};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        put(bench, DOCKER_FILE, texts[i]);
        assert_names("/docker/" ID, SHORT_ID " - -");
    }
    shell(bench, "rm " DOCKER_FILE " && mkfifo " DOCKER_FILE);
    assert_names("/docker/" ID, SHORT_ID " - -");
}

static const char *selected(Bench *bench, GroupKind kind, const char *text) {
    GroupName name = {kind, .text = group_name_in_full(bench->arena, kind, text)};
    NamedGroups tops = directory_select(open_here(bench), bench->arena, &(GroupNames){&name, 1, 1});
    return tops.count == 1 ? tops.items[0]->path : arena_printf(bench->arena, "%zu", tops.count);
}

static void a_name_selects_its_topmost_groups(void **state) {
    Bench *bench = *state;
    put(bench, DOCKER_FILE, "{\"Name\":\"/web\"}");
    put(bench, "var/log/pods/shop_cart-7d9f_" UID "/app/0.log", "");
    make_group(bench, "/docker/" ID "/system.slice/db.service");
    make_group(bench, "/system.slice/db.service/inner");
    make_group(bench, "/system.slice/dbus.service");
    make_group(bench, POD_SLICE "/cri-containerd-" OTHER_ID ".scope");
    assert_string_equal(selected(bench, GROUP_CONTAINER, "web"), "/docker/" ID);
    assert_string_equal(selected(bench, GROUP_CONTAINER, SHORT_ID), "/docker/" ID);
    assert_string_equal(selected(bench, GROUP_CONTAINER, "4f1c"), "0");
    assert_string_equal(selected(bench, GROUP_POD, "shop/cart-*"), POD_SLICE);
    assert_string_equal(selected(bench, GROUP_UNIT, "db"), "/system.slice/db.service");
    assert_string_equal(selected(bench, GROUP_UNIT, "db*"), "2");
    assert_string_equal(selected(bench, GROUP_UNIT, "system.slice"), "/system.slice");
}

static void an_unknown_name_is_told_from_a_stopped_one(void **state) {
    Bench *bench = *state;
    put(bench, DOCKER_FILE, "{\"Name\":\"/web\"}");
    put(bench, "usr/lib/systemd/system/backup.service", "");
    make_group(bench, "/system.slice/nginx.service");
    make_group(bench, "/system.slice/cron.service");
    GroupDirectory *directory = open_here(bench);
    GroupName slip = {GROUP_UNIT, .text = "ngnix.service"};
    assert_true(directory_expects(directory, &(GroupName){GROUP_CONTAINER, .text = "web"}));
    assert_false(directory_expects(directory, &(GroupName){GROUP_CONTAINER, .text = "wbe"}));
    assert_true(directory_expects(directory, &(GroupName){GROUP_UNIT, .text = "backup.service"}));
    assert_false(directory_expects(directory, &slip));
    assert_string_equal(directory_alternatives(directory, bench->arena, &slip),
                        "; this machine has cron.service and nginx.service");
    shell(bench, "for n in $(seq 20); do mkdir sys/fs/cgroup/system.slice/job$n.service; done");
    assert_string_equal(directory_alternatives(directory, bench->arena, &slip),
                        "; did you mean nginx.service?");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_unit_is_the_first_that_is_no_slice),
        TEST(docker_is_read_under_either_driver),
        TEST(settings_can_move_the_files),
        TEST(podman_s_monitors_and_pods_are_no_containers),
        TEST(a_user_names_only_their_own_containers),
        TEST(containerd_gives_the_container_and_the_pod),
        TEST(nerdctl_and_ctr_name_theirs_differently),
        TEST(the_kubelet_s_logs_and_cri_o_s_names_give_the_pod),
        TEST(a_name_may_come_late_and_then_stays),
        TEST(a_damaged_file_gives_no_name),
        TEST(a_name_selects_its_topmost_groups),
        TEST(an_unknown_name_is_told_from_a_stopped_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
