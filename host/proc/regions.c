#include "host/proc/regions.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "base/text.h"

#define DELETED_MARK " (deleted)"

enum { LONGEST_MAPS = 256 << 20 };

// "7f00-7f80 r-xp 00026000 fe:00 1234     /usr/lib/libc.so.6"
static void add_if_code(Arena *arena, const char *line, Regions *regions) {
    Region region = {0};
    char permissions[5] = "";
    unsigned major = 0, minor = 0;
    int name_at = 0;
    // NOLINTNEXTLINE(cert-err34-c): the kernel wrote these numbers, and they fit
    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n", &region.start,
               &region.end, permissions, &region.offset, &major, &minor, &region.inode,
               &name_at) != 7 ||
        permissions[2] != 'x')
        return;
    region.device = makedev(major, minor);
    region.name = arena_strdup(arena, line + name_at);
    vec_push(arena, regions, region);
}

bool regions_read(Arena *arena, int pid, Regions *regions) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/maps", pid);
    Text text = {0};
    bool was_read = text_read_file(&text, path, LONGEST_MAPS) && text.length;
    for (char *rest = was_read ? text.bytes : NULL; rest;)
        add_if_code(arena, strsep(&rest, "\n"), regions);
    text_free(&text);
    return was_read;
}

size_t region_path_length(const Region *region) {
    size_t length = strlen(region->name);
    return ends_with(region->name, DELETED_MARK) ? length - strlen(DELETED_MARK) : length;
}

bool region_is_shared_memory(const Region *region) {
    return starts_with(region->name, "/memfd:") || starts_with(region->name, "/dev/zero");
}
