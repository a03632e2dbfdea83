#include "host/services/group_path.h"

#include <string.h>

#define HEX_DIGITS "0123456789abcdef"

// A static pod's is a hash, and any other's a UUID.
enum { SHORTEST_POD_UID = 32 };

bool is_container_id(const char *text) {
    return strspn(text, HEX_DIGITS) == CONTAINER_ID_LENGTH && !text[CONTAINER_ID_LENGTH];
}

bool has_unit_suffix(const char *name) {
    static const char *const suffixes[] = {".service", ".scope", ".slice",
                                           ".socket",  ".mount", ".swap"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (ends_with(name, suffixes[i]) && !equal(name, suffixes[i]))
            return true;
    return false;
}

// "ID", "docker-ID.scope", "libpod-ID" or "podUID.slice:cri-containerd:ID". A container's monitor
// and a pod of Podman's have folders like those.
static const char *container_id_in(Arena *arena, const char *folder, const char *parent) {
    size_t end = strlen(folder) - (ends_with(folder, ".scope") ? strlen(".scope") : 0);
    if (end < CONTAINER_ID_LENGTH || strstr(folder, "conmon-"))
        return NULL;
    const char *start = folder + end - CONTAINER_ID_LENGTH;
    if (start == folder ? equal(parent, "libpod_parent") : !strchr("-:", start[-1]))
        return NULL;
    const char *id = arena_strndup(arena, start, CONTAINER_ID_LENGTH);
    return is_container_id(id) ? id : NULL;
}

// "podUID", or "kubepods-burstable-podUID.slice" with a `_` for each `-` of the uid.
static const char *pod_uid_in(Arena *arena, const char *folder) {
    for (const char *at = folder; (at = strstr(at, "pod")); at++) {
        const char *start = at + strlen("pod");
        size_t length = strspn(start, HEX_DIGITS "-_");
        if (length < SHORTEST_POD_UID || (at > folder && at[-1] != '-'))
            continue;
        Text uid = {0};
        text_add_replacing(&uid, arena_strndup(arena, start, length), '_', "-");
        return text_finish(&uid, arena);
    }
    return NULL;
}

static void note_unit(Arena *arena, GroupPath *parsed, const char *folder) {
    // systemd puts a `_` before a name that could be taken for a controller's file.
    const char *name = folder + (*folder == '_');
    if (!has_unit_suffix(name) || (parsed->unit && !starts_with(parsed->unit, "user@")))
        return;
    vec_push(arena, &parsed->units, name);
    if (!ends_with(name, ".slice"))
        parsed->unit = name;
    if (!parsed->user && (starts_with(name, "user@") || wildcard_match("user-*.slice", name)))
        parsed->user = (uid_t)strtoul(name + strlen("user@"), NULL, 10);
}

GroupPath group_path_parse(Arena *arena, const char *path) {
    GroupPath parsed = {0};
    const char *parent = "";
    bool is_kubelets = false;
    for (char *rest = arena_strdup(arena, path); rest && !parsed.container_id;) {
        const char *folder = strsep(&rest, "/");
        note_unit(arena, &parsed, folder);
        is_kubelets |= strstr(folder, "kubepods") != NULL;
        if (is_kubelets && !parsed.pod_uid)
            parsed.pod_uid = pod_uid_in(arena, folder);
        parsed.container_id = container_id_in(arena, folder, parent);
        parent = folder;
    }
    return parsed;
}
