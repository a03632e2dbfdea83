// What container runtimes write. The first line is a cgroup's path, the second a name in the
// kubelet's folders, and the rest is in every runtime's file.
#include <limits.h>
#include <string.h>

#include "host/services/group_path.h"
#include "host/services/runtime_files.h"
#include "tests/fuzz/fuzz.h"
#include "tools/watch/segment.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define TASKS "run/containerd/io.containerd.runtime.v2.task/"

static const char *const paths[] = {
    "etc/docker/daemon.json",
    "etc/containers/storage.conf",
    "var/lib/docker/containers/" ID "/config.v2.json",
    "var/lib/containers/storage/overlay-containers/containers.json",
    TASKS "k8s.io/" ID "/config.json",
    TASKS "default/web/config.json",
};

static char *take_line(Arena *arena, Bytes *rest) {
    Bytes line = take_whole_line(rest);
    return arena_strndup(arena, line.bytes, line.length ? line.length - 1 : 0);
}

// Whoever can start a container chooses these, and they reach a terminal.
static void check_name(const char *name) {
    for (; name && *name; name++)
        EXPECT(*name > ' ' && *name <= '~');
}

void fuzz_containers(const char *bytes, size_t size) {
    Arena arena = {0};
    Bytes rest = {bytes, size};
    GroupPath group = group_path_parse(&arena, take_line(&arena, &rest));
    EXPECT(!group.container_id || is_container_id(group.container_id));
    check_name(group.pod_uid);
    vec_each (unit, &group.units)
        EXPECT(has_unit_suffix(*unit));

    RuntimeFiles files = {&arena, .root = empty_folder()};
    const char *name = take_line(&arena, &rest);
    if (*name && *name != '.' && !strchr(name, '/') && strlen(name) <= NAME_MAX) {
        write_in_folder(files.root, arena_printf(&arena, "var/log/pods/%s", name), rest);
        write_in_folder(files.root, arena_printf(&arena, "var/log/containers/%s", name), rest);
    }
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        write_in_folder(files.root, paths[i], rest);
    runtime_files_read(&files);
    table_each (entry, &files.containers) {
        const ContainerRecord *record = entry->value;
        check_name(record->name);
        check_name(record->pod);
    }
    arena_free(&arena);
}
