#include "base/encoding.h"

#include <iconv.h>

// What does not convert is left as it was, to be refused for its NUL bytes.
static void convert_utf16(Arena *arena, SourceFile *file) {
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return;
    size_t unread = file->length, room = file->length / 2 * 3;
    char *from = (char *)file->text, *converted = arena_alloc(arena, room + 1), *to = converted;
    if (iconv(converter, &from, &unread, &to, &room) != (size_t)-1) {
        file->text = converted;
        file->length = (size_t)(to - converted);
    }
    iconv_close(converter);
}

SourceFile source_file_from(Arena *arena, const char *name, Text *bytes) {
    SourceFile file = {.name = name, .length = bytes->length};
    file.text = text_finish(bytes, arena);
    if (starts_with(file.text, "\xff\xfe") || starts_with(file.text, "\xfe\xff"))
        convert_utf16(arena, &file);
    return file;
}
