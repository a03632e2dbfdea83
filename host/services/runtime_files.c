#include "host/services/runtime_files.h"

#include <dirent.h>
#include <string.h>
#include <unistd.h>

#include "base/file_version.h"
#include "host/kernel/users.h"
#include "host/proc/foreign_files.h"
#include "host/services/group_path.h"
#include "host/services/json_strings.h"

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-"
#define CRI_ANNOTATION "/annotations/io.kubernetes.cri."

enum { LARGEST_FILE = 16 << 20, LONGEST_NAME = 1024, MAX_NAME_PARTS = 6 };

// Where one user's runtimes keep their files.
typedef struct RuntimeUser {
    uid_t uid;
    Strings docker_roots, storage_roots;
} RuntimeUser;

typedef struct {
    RuntimeFiles *files;
    Arena scratch;
    uid_t user;
} FileScan;

// ---- Files

// With `is_new_only`, one that has been read in its present version is "", as a missing one is.
static const char *read_file(FileScan *scan, const char *path, bool is_new_only) {
    RuntimeFiles *files = scan->files;
    int fd = open_regular_file(files->root, path);
    if (fd < 0)
        return "";
    struct stat status = {0};
    fstat(fd, &status);
    FileVersion *version = is_new_only ? table_get(&files->versions, path) : NULL;
    Text text = {0};
    if (!(version && file_is_at(&status, *version)) && !text_read_fd(&text, fd, LARGEST_FILE))
        text_free(&text);
    close(fd);
    if (is_new_only && !version)
        table_set(files->arena, &files->versions, arena_strdup(files->arena, path),
                  version = arena_new(files->arena, FileVersion));
    if (version)
        *version = file_version(&status);
    return text_finish(&text, &scan->scratch);
}

static JsonStrings read_json(FileScan *scan, const char *folder, const char *entry,
                             const char *file) {
    const char *path = arena_printf(&scan->scratch, "%s/%s/%s", folder, entry, file);
    return json_strings(&scan->scratch, read_file(scan, path, false));
}

static Strings list_folder(FileScan *scan, const char *path) {
    const char *root = scan->files->root;
    Strings names = {0};
    DIR *folder = opendir(arena_printf(&scan->scratch, "%s%s", root ? root : "", path));
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (*entry->d_name != '.')
            vec_push(&scan->scratch, &names, arena_strdup(&scan->scratch, entry->d_name));
    if (folder)
        closedir(folder);
    return names;
}

// ---- Records

static bool is_name(const char *text) {
    return text && *text && strlen(text) <= LONGEST_NAME && !text[strspn(text, NAME_CHARACTERS)];
}

// Kubernetes joins names with `_`, which none of them may hold.
static Strings split_names(FileScan *scan, const char *text) {
    Strings parts = {0};
    for (char *rest = arena_strdup(&scan->scratch, text); rest && parts.count <= MAX_NAME_PARTS;)
        vec_push(&scan->scratch, &parts, strsep(&rest, "_"));
    return parts;
}

// Returns "namespace/name", or null. Only root's files speak for the kubelet.
static const char *add_pod(FileScan *scan, const char *space, const char *name, const char *uid) {
    RuntimeFiles *files = scan->files;
    if (!is_name(space) || !is_name(name) || scan->user)
        return NULL;
    const char *pod = uid ? table_get(&files->pods, uid) : NULL;
    if (pod)
        return pod;
    pod = arena_printf(files->arena, "%s/%s", space, name);
    if (is_name(uid))
        table_set(files->arena, &files->pods, arena_strdup(files->arena, uid), pod);
    return pod;
}

// A user's files cannot rename a container of someone else's.
static void add_container(FileScan *scan, const char *id, const char *name, const char *pod) {
    RuntimeFiles *files = scan->files;
    const ContainerRecord *known = table_get(&files->containers, id);
    if ((name && !is_name(name)) || (known && scan->user && known->user != scan->user) ||
        (known && known->user == scan->user && name && known->name && equal(known->name, name)))
        return;
    table_set(files->arena, &files->containers, arena_strdup(files->arena, id),
              arena_make(files->arena, ContainerRecord,
                         name ? arena_strdup(files->arena, name) : NULL, pod, scan->user));
}

// CRI-O and cri-dockerd write "k8s_CONTAINER_POD_NAMESPACE_UID_ATTEMPT".
static void add_named(FileScan *scan, const char *id, const char *name) {
    Strings parts = split_names(scan, name);
    if (parts.count == MAX_NAME_PARTS && equal(parts.items[0], "k8s"))
        add_container(scan, id, equal(parts.items[1], "POD") ? NULL : parts.items[1],
                      add_pod(scan, parts.items[3], parts.items[2], parts.items[4]));
    else
        add_container(scan, id, name, NULL);
}

static bool is_known(const FileScan *scan, const char *id) {
    const ContainerRecord *known = table_get(&scan->files->containers, id);
    return known && (scan->user || !known->user);
}

// ---- The runtimes

static void read_docker(FileScan *scan, const char *root) {
    const char *folder = arena_printf(&scan->scratch, "%s/containers", root);
    Strings ids = list_folder(scan, folder);
    vec_each (id, &ids) {
        if (!is_container_id(*id) || is_known(scan, *id))
            continue;
        JsonStrings config = read_json(scan, folder, *id, "config.v2.json");
        const char *name = json_string_at(&config, "/Name");
        if (name)
            add_named(scan, *id, name + (*name == '/'));
    }
}

static void read_container_list(FileScan *scan, const char *path) {
    JsonStrings list = json_strings(&scan->scratch, read_file(scan, path, true));
    const JsonString *id = NULL;
    vec_each (string, &list) {
        if (equal(string->place, "/id") && is_container_id(string->value)) {
            id = string;
        } else if (equal(string->place, "/names") && id && id->item == string->item) {
            add_named(scan, id->value, string->value);
            id = NULL;
        }
    }
}

// Podman and CRI-O have a folder for each storage driver, and a second list for `--rm`.
static void read_storage(FileScan *scan, const char *root) {
    static const char *const lists[] = {"containers.json", "volatile-containers.json"};
    Strings folders = list_folder(scan, root);
    vec_each (folder, &folders)
        for (size_t i = 0; i < COUNT_OF(lists) && ends_with(*folder, "-containers"); i++)
            read_container_list(scan,
                                arena_printf(&scan->scratch, "%s/%s/%s", root, *folder, lists[i]));
}

static void read_bundle(FileScan *scan, const char *folder, const char *id) {
    JsonStrings config = read_json(scan, folder, id, "config.json");
    const char *pod = add_pod(scan, json_string_at(&config, CRI_ANNOTATION "sandbox-namespace"),
                              json_string_at(&config, CRI_ANNOTATION "sandbox-name"),
                              json_string_at(&config, CRI_ANNOTATION "sandbox-uid"));
    const char *name = json_string_at(&config, pod ? CRI_ANNOTATION "container-name"
                                                   : "/annotations/nerdctl/name");
    const char *path = json_string_at(&config, "/linux/cgroupsPath");
    if (is_container_id(id) && (pod || name))
        add_container(scan, id, name, pod);
    else if (!is_container_id(id) && path && *path == '/' && equal(basename(path), id))
        add_container(scan, path, id, NULL);
}

static void read_containerd(FileScan *scan, const char *state) {
    const char *tasks = arena_printf(&scan->scratch, "%s/io.containerd.runtime.v2.task", state);
    Strings spaces = list_folder(scan, tasks);
    vec_each (space, &spaces) {
        const char *folder = arena_printf(&scan->scratch, "%s/%s", tasks, *space);
        Strings ids = list_folder(scan, folder);
        vec_each (id, &ids)
            if (!is_known(scan, *id))
                read_bundle(scan, folder, *id);
    }
}

// "/var/log/pods/NAMESPACE_POD_UID" and "/var/log/containers/POD_NAMESPACE_CONTAINER-ID.log".
static void read_kubelet(FileScan *scan) {
    Strings folders = list_folder(scan, "/var/log/pods");
    vec_each (folder, &folders) {
        Strings parts = split_names(scan, *folder);
        if (parts.count == 3)
            add_pod(scan, parts.items[0], parts.items[1], parts.items[2]);
    }
    Strings links = list_folder(scan, "/var/log/containers");
    vec_each (link, &links) {
        Strings parts = split_names(scan, *link);
        const char *dash = parts.count == 3 ? strrchr(parts.items[2], '-') : NULL;
        if (!dash || !ends_with(dash, ".log"))
            continue;
        const char *id = arena_strndup(&scan->scratch, dash + 1, strlen(dash + 1) - strlen(".log"));
        if (is_container_id(id) && !is_known(scan, id))
            add_container(
                scan, id,
                arena_strndup(&scan->scratch, parts.items[2], (size_t)(dash - parts.items[2])),
                add_pod(scan, parts.items[1], parts.items[0], NULL));
    }
}

// ---- Where they keep their files

static void add_root(FileScan *scan, Strings *roots, const char *path) {
    if (path && *path == '/' && !vec_any(root, roots, equal(*root, path)))
        vec_push(scan->files->arena, roots, arena_strdup(scan->files->arena, path));
}

// From a line such as `graphroot = "/srv/containers"`.
static const char *configured_storage(FileScan *scan, const char *path) {
    for (char *rest = arena_strdup(&scan->scratch, read_file(scan, path, false)); rest;) {
        char *line = strsep(&rest, "\n");
        const char *key = strsep(&line, "\"'");
        if (line && wildcard_match("graphroot*=*", key + strspn(key, " \t")))
            return strsep(&line, "\"'");
    }
    return NULL;
}

static void find_roots(FileScan *scan, RuntimeUser *user, const char *data, const char *settings,
                       const char *state) {
    Arena *scratch = &scan->scratch;
    JsonStrings daemon = read_json(scan, settings, "docker", "daemon.json");
    add_root(scan, &user->docker_roots, json_string_at(&daemon, "/data-root"));
    add_root(scan, &user->docker_roots, arena_printf(scratch, "%s/docker", data));
    const char *storage = arena_printf(scratch, "%s/containers/storage.conf", settings);
    add_root(scan, &user->storage_roots, configured_storage(scan, storage));
    add_root(scan, &user->storage_roots, arena_printf(scratch, "%s/containers/storage", data));
    add_root(scan, &user->storage_roots, state);
}

bool runtime_files_add_user(RuntimeFiles *files, uid_t uid) {
    if (vec_any(user, &files->users, (*user)->uid == uid))
        return false;
    RuntimeUser *user = arena_make(files->arena, RuntimeUser, .uid = uid);
    vec_push(files->arena, &files->users, user);
    FileScan scan = {files, .user = uid};
    const char *home = uid ? user_account(&scan.scratch, uid).home : NULL;
    if (home)
        find_roots(&scan, user, arena_printf(&scan.scratch, "%s/.local/share", home),
                   arena_printf(&scan.scratch, "%s/.config", home),
                   arena_printf(&scan.scratch, "/run/user/%u/containers", uid));
    if (!uid) {
        find_roots(&scan, user, "/var/lib", "/etc", "/run/containers/storage");
        add_root(&scan, &user->docker_roots, "/var/snap/docker/common/var-lib-docker");
    }
    arena_free(&scan.scratch);
    return true;
}

void runtime_files_read(RuntimeFiles *files) {
    runtime_files_add_user(files, 0);
    FileScan scan = {.files = files};
    vec_each (user, &files->users) {
        scan.user = (*user)->uid;
        vec_each (root, &(*user)->docker_roots)
            read_docker(&scan, *root);
        vec_each (root, &(*user)->storage_roots)
            read_storage(&scan, *root);
    }
    scan.user = 0;
    read_containerd(&scan, "/run/containerd");
    read_containerd(&scan, "/run/k3s/containerd");
    read_kubelet(&scan);
    arena_free(&scan.scratch);
}
