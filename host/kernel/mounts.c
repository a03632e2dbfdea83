#include "host/kernel/mounts.h"

#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "base/text.h"

enum { LARGEST_MOUNTINFO = 64 << 20 };

// Spaces and the like are written as \040.
static char *take_word(char **line) {
    char *word = strsep(line, " ");
    if (!word)
        return NULL;
    char *out = word;
    for (const char *in = word; *in; in++) {
        if (*in == '\\' && strspn(in + 1, "01234567") >= 3) {
            *out++ = (char)((in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0'));
            in += 3;
        } else {
            *out++ = *in;
        }
    }
    *out = '\0';
    return word;
}

static bool parse_line(char *line, Mount *mount) {
    char *after_dash = strstr(line, " - ");
    if (!after_dash)
        return false;
    *after_dash = '\0';
    after_dash += strlen(" - ");
    mount->id = strtoull(take_word(&line), NULL, 10);
    take_word(&line); // its parent's
    char *device = take_word(&line);
    mount->root = take_word(&line);
    mount->path = take_word(&line);
    mount->type = take_word(&after_dash);
    mount->source = take_word(&after_dash);
    mount->options = take_word(&after_dash);
    if (!device || !mount->path || !mount->options)
        return false;
    const char *rest = mount->root;
    while (starts_with(rest, "/.."))
        rest += strlen("/..");
    mount->outer_levels = *rest ? 0 : (unsigned)((size_t)(rest - mount->root) / strlen("/.."));
    mount->root = mount->outer_levels ? "/" : mount->root;
    unsigned long major = strtoul(device, &device, 10);
    mount->device = makedev(major, *device == ':' ? strtoul(device + 1, NULL, 10) : 0);
    return true;
}

Mounts mounts_parse(Arena *arena, const char *mountinfo) {
    Mounts mounts = {0};
    for (char *rest = arena_strdup(arena, mountinfo); rest;) {
        Mount mount;
        if (parse_line(strsep(&rest, "\n"), &mount))
            vec_push(arena, &mounts, mount);
    }
    return mounts;
}

Mounts mounts_read(Arena *arena) {
    Text text = {0};
    text_read_file(&text, "/proc/self/mountinfo", LARGEST_MOUNTINFO);
    Mounts mounts = mounts_parse(arena, text_string(&text));
    text_free(&text);
    return mounts;
}
