#include "base/terminal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static const char *setting(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

// The name is read, not the locale, which may not be installed. C and POSIX stand for ASCII.
static bool locale_is_utf8(void) {
    static const char *const names[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    const char *locale = NULL;
    for (size_t i = 0; !locale && i < COUNT_OF(names); i++)
        locale = setting(names[i]);
    if (!locale || strcasestr(locale, "utf-8") || strcasestr(locale, "utf8"))
        return true;
    return !strchr(locale, '.') && strcmp(locale, "C") != 0 && strcmp(locale, "POSIX") != 0;
}

Terminal terminal_detect(int fd) {
    Terminal terminal = {.is_terminal = isatty(fd), .utf8 = locale_is_utf8(), .columns = 80};
    if (!terminal.is_terminal)
        return terminal;
    const char *kind = setting("TERM");
    terminal.color = !setting("NO_COLOR") && !(kind && equal(kind, "dumb"));
    struct winsize size;
    if (ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col)
        terminal.columns = size.ws_col;
    return terminal;
}

size_t utf8_decode(const char *bytes, size_t available, uint32_t *code_point) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    if (!available)
        return 0;
    unsigned char lead = (unsigned char)bytes[0];
    *code_point = lead;
    if (lead < 0x80)
        return 1;
    size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    if (lead < 0xc0 || lead > 0xf4 || available < length)
        return 0;
    uint32_t value = lead & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if (!is_continuation(bytes[i]))
            return 0;
        value = value << 6 | ((unsigned char)bytes[i] & 0x3f);
    }
    if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *code_point = value;
    return length;
}

// wcwidth() needs a UTF-8 locale to be installed, which a rescue system may lack.
static size_t columns_of(uint32_t code_point) {
    static const struct {
        uint32_t first, last, columns;
    } ranges[] = {
        {0x0300, 0x036f, 0},   {0x1100, 0x115f, 2},   {0x200b, 0x200f, 0},   {0x2e80, 0xa4cf, 2},
        {0xac00, 0xd7a3, 2},   {0xf900, 0xfaff, 2},   {0xfe00, 0xfe0f, 0},   {0xfe30, 0xfe6f, 2},
        {0xff00, 0xff60, 2},   {0xffe0, 0xffe6, 2},   {0x1f300, 0x1f64f, 2}, {0x1f680, 0x1f6ff, 2},
        {0x1f900, 0x1faff, 2}, {0x20000, 0x3fffd, 2},
    };
    for (size_t i = 0; i < COUNT_OF(ranges) && code_point >= ranges[i].first; i++)
        if (code_point <= ranges[i].last)
            return ranges[i].columns;
    return 1;
}

size_t display_width(const char *bytes, size_t length) {
    size_t width = 0;
    for (size_t at = 0; at < length;) {
        uint32_t code_point = 0;
        size_t size = utf8_decode(bytes + at, length - at, &code_point);
        width += size ? columns_of(code_point) : 1;
        at += size ? size : 1;
    }
    return width;
}

// Direction overrides are controls too: they would reorder the rest of the line.
static bool is_control(uint32_t code_point) {
    return code_point < 0x20 || (code_point >= 0x7f && code_point < 0xa0) ||
           (code_point >= 0x2028 && code_point <= 0x202e) ||
           (code_point >= 0x2066 && code_point <= 0x2069);
}

void text_add_printable(Text *text, const char *bytes, size_t length, bool utf8) {
    size_t plain_from = 0;
    for (size_t at = 0; at < length;) {
        uint32_t code_point = 0;
        size_t size = utf8_decode(bytes + at, length - at, &code_point);
        if (size && !is_control(code_point) && (utf8 || size == 1)) {
            at += size;
            continue;
        }
        text_append(text, bytes + plain_from, at - plain_from);
        text_printf(text, "\\x%02x", (unsigned char)bytes[at]);
        plain_from = ++at;
    }
    text_append(text, bytes + plain_from, length - plain_from);
}
