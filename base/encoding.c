#include "base/encoding.h"

#include <iconv.h>

bool source_file_from(const char *name, Text *bytes, SourceFile *file, Diagnostics *diagnostics) {
    *file = (SourceFile){.name = name, .length = bytes->length};
    file->text = text_finish(bytes, diagnostics->arena);
    if (!starts_with(file->text, "\xff\xfe") && !starts_with(file->text, "\xfe\xff"))
        return true;
    size_t unread = file->length, room = file->length / 2 * 3;
    char *from = (char *)file->text, *start = arena_alloc(diagnostics->arena, room + 1),
         *to = start;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    bool is_converted = iconv(converter, &from, &unread, &to, &room) != (size_t)-1;
    if ((intptr_t)converter != -1)
        iconv_close(converter);
    *file = (SourceFile){.name = name, .text = start, .length = (size_t)(to - start)};
    if (!is_converted)
        diagnostic_help(report_error(diagnostics, NO_SPAN,
                                     "%s starts as UTF-16, but the rest of it is not", name),
                        "save it as UTF-8");
    return is_converted;
}
