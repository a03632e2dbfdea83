#include "host/kernel/devices.h"

#include <glob.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum { LONGEST_NAME = 256 };

// A container may have no /dev of its own, so names are looked up in /sys.
static const char *folder_of(Arena *arena, const char *text) {
    struct stat status;
    if (strchr(text, '/') && stat(text, &status) == 0 && S_ISBLK(status.st_mode))
        return arena_printf(arena, "/sys/dev/block/%u:%u", major(status.st_rdev),
                            minor(status.st_rdev));
    const char *name = starts_with(text, "/dev/") ? strrchr(text, '/') + 1 : text;
    const char *line = arena_printf(arena, "%s\n", name);
    Strings disks = disk_names(arena);
    vec_each (disk, &disks)
        if (equal(file_contents(arena, arena_printf(arena, "/sys/block/%s/dm/name", *disk),
                                LONGEST_NAME),
                  line))
            return arena_printf(arena, "/sys/block/%s", *disk);
    return arena_printf(arena, "/sys/class/block/%s", name);
}

DiskName disk_find(Arena *arena, const char *text) {
    char *folder = realpath(folder_of(arena, text), NULL);
    DiskName disk = {0};
    if (folder && access(arena_printf(arena, "%s/size", folder), F_OK) == 0) {
        disk.is_partition = access(arena_printf(arena, "%s/partition", folder), F_OK) == 0;
        if (disk.is_partition)
            *strrchr(folder, '/') = '\0';
        char *name = arena_strdup(arena, strrchr(folder, '/') + 1);
        // sysfs writes cciss/c0d0 as cciss!c0d0.
        for (char *at = name; (at = strchr(at, '!'));)
            *at = '/';
        disk.name = name;
    }
    free(folder);
    return disk;
}

Strings disk_names(Arena *arena) {
    Strings names = {0};
    glob_t found = {0};
    if (glob("/sys/block/*", 0, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            vec_push(arena, &names, arena_strdup(arena, strrchr(found.gl_pathv[i], '/') + 1));
    globfree(&found);
    return names;
}

Strings interface_names(Arena *arena) {
    Strings names = {0};
    struct if_nameindex *all = if_nameindex();
    for (const struct if_nameindex *each = all; each && each->if_name; each++)
        vec_push(arena, &names, arena_strdup(arena, each->if_name));
    if (all)
        if_freenameindex(all);
    return names;
}
