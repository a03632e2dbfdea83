// The names that Docker, containerd, Podman, CRI-O and the kubelet keep in their files.
#pragma once

#include <sys/types.h>

#include "base/table.h"
#include "base/text.h"

typedef struct {
    const char *name; // null for a pod's sandbox
    const char *pod;  // "namespace/name", or null
    uid_t user;       // whose files it is in
} ContainerRecord;

// Set `arena`, and `root` unless it is "/". What has been read stays when its file goes.
typedef struct {
    Arena *arena;
    const char *root;
    Table containers; // an id to its ContainerRecord; for one that ctr started, its cgroup's path
    Table pods;       // a uid to "namespace/name"
    Table versions;   // the path of a list of containers to its FileVersion
    VEC(struct RuntimeUser *) users;
} RuntimeFiles;

// Later reads also cover this user's rootless containers. Says whether that is news.
bool runtime_files_add_user(RuntimeFiles *files, uid_t user);
// Adds whatever is new.
void runtime_files_read(RuntimeFiles *files);
