// Folded stacks: on each line, frames from the outermost with `;` between, a space and a weight.
#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "results/formats/drawings.h"
#include "results/model/plain.h"

static void add_frame(Text *path, const char *name) {
    text_add_replacing(text_separate(path, ";"), name, ';', "\\x3b");
}

// Readers of this format take decimals, but no exponent.
static void add_weight(Text *text, long double weight) {
    if (weight == floorl(weight) && fabsl(weight) <= UINT64_MAX) {
        text_add_integer(text, (Wide)weight);
        return;
    }
    text_printf(text, "%.9Lf", weight);
    while (text->bytes[text->length - 1] == '0' && text->bytes[text->length - 2] != '.')
        text->length--;
}

static double own_other(const FlameNode *node) {
    double own = node->other;
    for (const FlameNode *child = node->first_child; child; child = child->next_sibling)
        own -= child->other;
    // Fractions leave a rounding error where zero should be.
    return fabs(own) > node->other * 1e-12 ? own : 0;
}

// A comparison's lines have two weights, before and after.
static void add_lines(Text *text, Text *path, const FlameNode *parent, bool has_before) {
    size_t length = path->length;
    for (const FlameNode *node = parent->first_child; node; node = node->next_sibling) {
        add_frame(path, node->place.name->text);
        double before = has_before ? own_other(node) : 0;
        if (node->own != 0 || before != 0) {
            text_append(text, path->bytes, path->length);
            text_add_char(text, ' ');
            if (has_before) {
                add_weight(text, before);
                text_add_char(text, ' ');
            }
            add_weight(text, node->own);
            text_add_char(text, '\n');
        }
        add_lines(text, path, node, has_before);
        path->length = length;
    }
}

static void draw(Page *page, const RunEnd *end) {
    (void)end;
    drawings_finish(page);
    vec_each (drawing, &page->drawings) {
        size_t column_count = (*drawing)->result.column_count;
        for (size_t i = 0; i < column_count; i++) {
            const Flame *flame = (*drawing)->flames[i];
            if (!flame || flame->side == FLAME_BEFORE)
                continue;
            Text path = {0};
            // Or else a reader would add one measure to another.
            if (page->drawings.count > 1 || (column_count > 1 && flame->side == FLAME_ALONE))
                add_frame(&path,
                          plain_words(page->scratch, drawing_title(page->scratch, *drawing, i)));
            add_lines(page->text, &path, &flame->root, flame->side == FLAME_AFTER);
            text_free(&path);
        }
    }
}

const OutputFormat folded_format = {
    .name = "folded",
    .endings = {".folded"},
    .draws = DRAWS_STACKS,
    .result = drawings_add,
    .map = drawings_add,
    .end = draw,
};
