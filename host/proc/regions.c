#include "host/proc/regions.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "base/text.h"

#define DELETED_MARK " (deleted)"

enum { LONGEST_MAPS = 256 << 20 };

// "7f00-7f80 r-xp 00026000 fe:00 1234     /usr/lib/libc.so.6"
static Region parse_region(const char *line, bool *is_code) {
    Region region = {0};
    char permissions[5] = "";
    unsigned major = 0, minor = 0;
    int name_at = 0;
    // NOLINTNEXTLINE(cert-err34-c): the kernel wrote these numbers, and they fit
    sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n", &region.start,
           &region.end, permissions, &region.offset, &major, &minor, &region.inode, &name_at);
    *is_code = name_at && permissions[2] == 'x';
    region.device = makedev(major, minor);
    region.name = line + name_at;
    return region;
}

static const Region *keep_region(Arena *arena, Region region) {
    region.name = arena_strdup(arena, region.name);
    return arena_copy(arena, &region, sizeof region);
}

// On arm64 the segments of a file are aligned to 64 KiB, which leaves holes between them.
enum { LARGEST_SEGMENT_GAP = 128 << 10 };

bool regions_read(Arena *arena, int pid, Regions *regions) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/maps", pid);
    Text text = {0};
    bool was_read = text_read_file(&text, path, LONGEST_MAPS) && text.length;
    Region last = {.name = ""};
    bool was_code = false, is_code = false;
    for (char *rest = was_read ? text.bytes : NULL; rest; was_code = is_code) {
        Region region = parse_region(strsep(&rest, "\n"), &is_code);
        bool is_near = region.start - last.end < LARGEST_SEGMENT_GAP;
        if (was_code && is_near)
            vec_last(regions).neighbours[1] = keep_region(arena, region);
        if (is_code) {
            vec_push(arena, regions, *keep_region(arena, region));
            vec_last(regions).neighbours[0] = is_near ? keep_region(arena, last) : NULL;
        }
        last = region;
    }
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
