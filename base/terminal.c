#include "base/terminal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <utf8proc.h>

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
    utf8proc_int32_t decoded = 0;
    utf8proc_ssize_t length =
        utf8proc_iterate((const utf8proc_uint8_t *)bytes, (utf8proc_ssize_t)available, &decoded);
    *code_point = (uint32_t)decoded;
    return length > 0 ? (size_t)length : 0;
}

// wcwidth() needs a UTF-8 locale to be installed, which a rescue system may lack.
size_t display_width(const char *bytes, size_t length) {
    size_t width = 0;
    for (size_t at = 0; at < length;) {
        uint32_t code_point = 0;
        size_t size = utf8_decode(bytes + at, length - at, &code_point);
        width += size > 1 ? (size_t)utf8proc_charwidth((utf8proc_int32_t)code_point) : 1;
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
