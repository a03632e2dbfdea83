#include "results/formats/xml.h"

#include <string.h>

#include "base/terminal.h"

void text_add_xml(Text *text, const char *words) {
    // XML has no way to write the last two, which are valid UTF-8 all the same.
    static const char *const swaps[][2] = {{"&", "&amp;"},
                                           {"<", "&lt;"},
                                           {">", "&gt;"},
                                           {"\xef\xbf\xbe", "\\xef\\xbf\\xbe"},
                                           {"\xef\xbf\xbf", "\\xef\\xbf\\xbf"}};
    Text printable = {0};
    text_add_printable(&printable, words, strlen(words), true);
    for (const char *at = text_string(&printable); *at;) {
        size_t plain = strcspn(at, "&<>\xef"), swap = 0;
        while (!plain && swap < COUNT_OF(swaps) && !starts_with(at, swaps[swap][0]))
            swap++;
        if (plain || swap == COUNT_OF(swaps)) {
            plain += !plain;
            text_append(text, at, plain);
            at += plain;
        } else {
            text_add(text, swaps[swap][1]);
            at += strlen(swaps[swap][0]);
        }
    }
    text_free(&printable);
}
