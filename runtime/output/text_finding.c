// A finding as text: labels down the left, and prose wrapped beside them.
#include <string.h>

#include "runtime/output/text.h"

enum { MARGIN = 13, WIDEST_PROSE = 100, NARROWEST_PROSE = 40, MOST_FRAMES = 10 };

static void add_label(Page *page, const char *label) {
    size_t start = page->text->length;
    page_add_words(page, INK_PLAIN, arena_printf(page->scratch, "  %s ", label));
    page_align(page, start, MARGIN, false);
}

// Goes on from `column`, and starts further lines at `indent`.
static void add_prose(Page *page, Ink ink, const char *prose, size_t column, size_t indent) {
    size_t width = page->terminal.columns;
    width = width > WIDEST_PROSE ? WIDEST_PROSE : width < NARROWEST_PROSE ? NARROWEST_PROSE : width;
    Text safe = {0};
    text_add_printable(&safe, prose, strlen(prose), page->terminal.utf8);
    if (ink != INK_PLAIN)
        page_use_ink(page, ink);
    for (const char *word = text_string(&safe); *word;) {
        size_t length = 1 + strcspn(word + 1, " "), room = display_width(word, length);
        if (*word == ' ' && column + room >= width) {
            text_printf(page->text, "\n%*s", (int)indent, "");
            column = indent;
            word++, length--, room--;
        }
        text_append(page->text, word, length);
        column += room;
        word += length;
    }
    if (ink != INK_PLAIN)
        page_use_ink(page, INK_PLAIN);
    page_end_line(page);
    text_free(&safe);
}

static void add_item(Page *page, const char *label, Ink ink, const char *prose) {
    add_label(page, label);
    add_prose(page, ink, prose, MARGIN, MARGIN);
}

static void add_stack(Page *page, const Strings *stack) {
    for (size_t i = 0; i < stack->count && i <= MOST_FRAMES; i++) {
        add_label(page, i ? "" : "stack");
        if (i == MOST_FRAMES && stack->count > i + 1)
            text_printf(page->text, "and %zu more frames", stack->count - i);
        else
            page_add_words(page, INK_PLAIN, stack->items[stack->count - 1 - i]);
        page_end_line(page);
    }
}

// A command follows the last of the points that rest on it, on one line, so that it can be pasted.
static void add_evidence(Page *page, const char *label, const Evidences *all) {
    vec_each (point, all) {
        add_label(page, point == all->items ? label : "");
        text_add(page->text, "- ");
        add_prose(page, INK_PLAIN,
                  point->cause ? arena_printf(page->scratch, "%s: %s", point->cause, point->text)
                               : point->text,
                  MARGIN + 2, MARGIN + 2);
        const char *next = point == &vec_last(all) ? NULL : point[1].query;
        if (point->query && !(next && equal(next, point->query))) {
            add_label(page, "");
            page_add_words(page, INK_FAINT, "  $ ");
            page_add_words(page, INK_BAR, point->query);
            page_end_line(page);
        }
    }
}

void text_add_finding(Page *page, const Finding *finding) {
    const char *title =
        equal(finding->cause, "none") || !finding->rank
            ? arena_printf(page->scratch, "%s: ", finding->cause)
            : arena_printf(page->scratch, "%u. %s: ", finding->rank, finding->cause);
    page_add_heading(page, title);
    add_prose(page, INK_HEADING, finding->summary, strlen(title), 3);
    text_add_char(page->text, '\n');
    if (finding->pid)
        add_item(page, "culprit", INK_KEY,
                 arena_printf(page->scratch, "%s (PID %d)", finding->comm ? finding->comm : "?",
                              finding->pid));
    vec_each (detail, &finding->culprit)
        add_item(page, detail->name, INK_KEY, detail->value);
    add_stack(page, &finding->stack);
    add_evidence(page, "evidence", &finding->evidence);
    if (finding->advice)
        add_item(page, "next", INK_PLAIN, finding->advice);
    if (finding->ruled_out.count && (finding->evidence.count || finding->advice))
        text_add_char(page->text, '\n');
    add_evidence(page, "ruled out", &finding->ruled_out);
    vec_each (note, &finding->notes)
        add_item(page, "note", INK_PLAIN, *note);
}
