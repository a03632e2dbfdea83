// A finding as text: labels down the left, and prose wrapped beside them.
#include <string.h>

#include "results/formats/text/text.h"

enum { LABEL_WIDTH = 10, MAX_FRAMES = 5, CHAIN_INDENT = 3 };

// A saved finding may have any label.
static const char *margin_for(Page *page, const char *label) {
    Text safe = {0};
    text_add_printable(&safe, label, strlen(label), page->terminal.utf8);
    return arena_printf(page->scratch, "  %-*s ", LABEL_WIDTH, text_finish(&safe, page->scratch));
}

static void add_item(Page *page, const char *label, Ink ink, const char *prose) {
    page_add_paragraph(page, ink, margin_for(page, label), prose);
}

static void add_stack(Page *page, const Strings *stack) {
    size_t most = page->is_verbose ? stack->count : MAX_FRAMES;
    for (size_t i = 0; i < stack->count && i <= most; i++) {
        text_add(page->text, margin_for(page, i ? "" : "stack"));
        if (i == most && stack->count > i + 1)
            text_printf(page->text, "and %zu more frames", stack->count - i);
        else
            page_add_words(page, INK_PLAIN, stack->items[stack->count - 1 - i]);
        page_end_line(page);
    }
}

// A command follows the last of the points that rest on it, on one line, so that it can be pasted.
static void add_evidence(Page *page, const char *label, const Evidences *all) {
    vec_each (point, all) {
        const char *margin = margin_for(page, point == all->items ? label : "");
        page_add_paragraph(page, INK_PLAIN, arena_printf(page->scratch, "%s- ", margin),
                           point->cause
                               ? arena_printf(page->scratch, "%s: %s", point->cause, point->text)
                               : point->text);
        const char *next = point == &vec_last(all) ? NULL : point[1].query;
        if (point->query && !(next && equal(next, point->query))) {
            text_add(page->text, margin_for(page, ""));
            page_add_words(page, INK_FAINT, "  $ ");
            page_add_words(page, INK_BAR, point->query);
            page_end_line(page);
        }
    }
}

// A line breaks between two links, unless one link is too long for a line.
static void add_chain(Page *page, const Finding *finding) {
    bool draws = page->terminal.utf8;
    Strings pieces = finding_chain_pieces(page->scratch, finding, draws ? "\u2500" : "-",
                                          draws ? "\u2500\u25ba" : "->");
    Text line = {0};
    int indent = CHAIN_INDENT;
    vec_each (piece, &pieces) {
        text_add(text_separate(&line, " "), *piece);
        size_t next = piece == &vec_last(&pieces) ? page->terminal.columns
                                                  : display_width(piece[1], strlen(piece[1]));
        if ((size_t)indent + display_width(line.bytes, line.length) + 1 + next <=
            page->terminal.columns)
            continue;
        page_add_paragraph(page, INK_KEY, arena_printf(page->scratch, "%*s", indent, ""),
                           text_finish(&line, page->scratch));
        indent = CHAIN_INDENT + 2;
    }
}

static const char *causes_on_one_line(Page *page, const Evidences *points) {
    enum { ROOM = 32 };
    Text names = {0};
    size_t count = 0;
    for (; count < points->count &&
           (!count || names.length + strlen(points->items[count].cause) < ROOM);
         count++)
        text_add(text_separate(&names, ", "), points->items[count].cause);
    if (count < points->count)
        text_printf(&names, " and %zu more", points->count - count);
    text_add(&names, " (-v says why)");
    return text_finish(&names, page->scratch);
}

static void add_ruled_out(Page *page, const Finding *finding) {
    if (page->is_verbose) {
        if (finding->ruled_out.count && (finding->evidence.count || finding->advice))
            text_add_char(page->text, '\n');
        add_evidence(page, "ruled out", &finding->ruled_out);
    } else if (finding->ruled_out.count) {
        add_item(page, "ruled out", INK_FAINT, causes_on_one_line(page, &finding->ruled_out));
    }
}

void text_add_finding(Page *page, const Finding *finding) {
    bool is_numbered = finding->rank && !equal(finding->cause, "none");
    page_add_heading(page, "");
    page_add_paragraph(page, INK_HEADING,
                       is_numbered ? arena_printf(page->scratch, "%u. ", finding->rank) : "",
                       arena_printf(page->scratch, "%s: %s", finding->cause, finding->summary));
    add_chain(page, finding);
    text_add_char(page->text, '\n');
    if (finding->pid)
        add_item(page, "culprit", INK_KEY,
                 arena_printf(page->scratch, "%s (PID %d)", finding->comm ? finding->comm : "?",
                              finding->pid));
    vec_each (detail, &finding->culprit)
        add_item(page, detail->name, INK_KEY, detail->value);
    Strings frames = finding_frame_labels(page->scratch, finding);
    add_stack(page, &frames);
    add_evidence(page, "evidence", &finding->evidence);
    if (finding->advice)
        add_item(page, "next", INK_PLAIN, finding->advice);
    add_ruled_out(page, finding);
    vec_each (note, &finding->notes)
        add_item(page, "note", INK_PLAIN, *note);
}
