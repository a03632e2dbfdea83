// Ink, alignment and escaping, for everything that a query shows as text.
#include <string.h>

#include "base/numbers.h"
#include "results/formats/text/text.h"

void page_use_ink(Page *page, Ink ink) {
    static const char *const codes[] = {
        [INK_PLAIN] = "\033[0m",   [INK_HEADING] = "\033[1m", [INK_FAINT] = "\033[2m",
        [INK_KEY] = "\033[1;36m",  [INK_BAR] = "\033[36m",    [INK_CAUTION] = "\033[1;33m",
        [INK_ALARM] = "\033[1;31m"};
    if (page->terminal.color)
        text_add(page->text, codes[ink]);
}

void page_add_words(Page *page, Ink ink, const char *words) {
    if (ink != INK_PLAIN)
        page_use_ink(page, ink);
    text_add_printable(page->text, words, strlen(words), page->terminal.utf8);
    if (ink != INK_PLAIN)
        page_use_ink(page, INK_PLAIN);
}

void page_add_value(Page *page, const Value *value, Unit unit, bool is_exact) {
    if (value->kind == VALUE_INTEGER && (is_exact || unit_is_none(unit))) {
        text_add_exact(page->text, value->integer, unit);
    } else if (value_is_number(value)) {
        text_add_rounded(page->text, value_as_real(value), unit);
    } else if (value->kind == VALUE_STRING && value->string.length) {
        text_add_printable(page->text, value->string.bytes, value->string.length,
                           page->terminal.utf8);
    } else {
        Text printed = {0};
        text_add_value(&printed, value);
        text_add_printable(page->text, text_string(&printed), printed.length, page->terminal.utf8);
        text_free(&printed);
    }
}

size_t page_align(Page *page, size_t start, size_t width, bool to_right) {
    Text *text = page->text;
    size_t length = text->length - start;
    size_t own_width = length ? display_width(text->bytes + start, length) : 0;
    for (size_t i = own_width; i < width; i++)
        text_add_char(text, ' ');
    if (to_right && own_width < width) {
        memmove(text->bytes + start + width - own_width, text->bytes + start, length);
        memset(text->bytes + start, ' ', width - own_width);
    }
    return own_width;
}

void page_end_line(Page *page) {
    Text *text = page->text;
    while (text->length && text->bytes[text->length - 1] == ' ')
        text->length--;
    text_add_char(text, '\n');
}

void page_add_heading(Page *page, const char *query) {
    // On a terminal, the status line or the echo of Ctrl-C is above the first one.
    if (page->is_used || page->terminal.is_terminal)
        text_add_char(page->text, '\n');
    page->is_used = true;
    page->open_trace = NULL;
    page_add_words(page, INK_HEADING, query);
}

void page_add_paragraph(Page *page, Ink ink, const char *lead, const char *words) {
    size_t indent = display_width(lead, strlen(lead));
    Text escaped = {0};
    text_add_printable(&escaped, words, strlen(words), page->terminal.utf8);
    text_add(page->text, lead);
    if (ink != INK_PLAIN)
        page_use_ink(page, ink);
    size_t column = indent;
    for (const char *word = text_string(&escaped); *word; word += strspn(word, " ")) {
        size_t length = strcspn(word, " "), width = display_width(word, length);
        if (column > indent && column + 1 + width > page->terminal.columns) {
            text_printf(page->text, "\n%*s", (int)indent, "");
            column = indent;
        } else if (column > indent) {
            text_add_char(page->text, ' ');
            column++;
        }
        text_append(page->text, word, length);
        column += width;
        word += length;
    }
    if (ink != INK_PLAIN)
        page_use_ink(page, INK_PLAIN);
    text_add_char(page->text, '\n');
    text_free(&escaped);
}

static bool is_same_frame(const Frame *left, const Frame *right) {
    if (left->is_kernel != right->is_kernel || !left->function != !right->function)
        return false;
    return left->function ? equal(left->function, right->function)
                          : left->address == right->address;
}

static size_t count_repeats(const Stack *stack, size_t first) {
    size_t end = first + 1;
    while (end < stack->count && is_same_frame(&stack->frames[first], &stack->frames[end]))
        end++;
    return end - first;
}

void page_add_stack(Page *page, const Stack *stack) {
    const char *indent = stack->count && stack->frames[0].is_kernel ? "        " : "    ";
    Text name = {0};
    for (size_t i = 0, repeats = 0; i < stack->count; i += repeats) {
        const Frame *frame = &stack->frames[i];
        repeats = count_repeats(stack, i);
        name.length = 0;
        text_add(&name, frame->is_kernel ? "[k] " : "");
        Frame shown = *frame;
        for (size_t repeat = 1; repeat < repeats; repeat++)
            shown.is_inlined &= frame[repeat].is_inlined;
        text_add_frame_label(&name, &shown);
        if (repeats > 1)
            text_printf(&name, "  (x%zu)", repeats);
        text_add(page->text, frame->is_kernel ? "    " : indent);
        page_add_words(page, frame->is_kernel ? INK_FAINT : INK_PLAIN, text_string(&name));
        text_add_char(page->text, '\n');
    }
    if (stack->is_truncated || !stack->count)
        text_printf(page->text, "%s%s\n", indent,
                    stack->is_truncated ? TRUNCATED_FRAME : EMPTY_STACK);
    text_free(&name);
}
