// A flame graph. The frames that are wide enough to see are drawn here, for viewers that run no
// script. All of them go along as data, from which flame.js draws again when it zooms.
#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "results/formats/svg/svg.h"

enum { FRAME_HEIGHT = 17, TEXT_INSET = 3, BASELINE = 12, SHADES = 6, SHORTEST_LABEL = 3 };
enum { TOOLBAR_HEIGHT = 30, KEY_SIZE = 11, KEY_SPACING = 88 };

// One rare deep stack should not push all the rest off the screen. So past this many rows, the
// graph is only as tall as its frames of SLIVER_WIDTH, and the slivers above are reached by
// zooming.
enum { ROWS_FOR_SLIVERS = 32, SLIVER_WIDTH = 4, CUT_MARK_HEIGHT = 3 };

#define NARROWEST_FRAME 0.3
// Of a fixed-width font at the size that picture.css sets.
#define LETTER_WIDTH 6.7

static const FlameName root_name = {FLAME_KEY, .text = "all"};

typedef struct {
    Canvas *canvas;
    const Flame *flame;
    Unit unit;
    int top_y, root_y;
} FlamePainter;

static const char *const kind_names[] = {[FLAME_USER] = "user",
                                         [FLAME_LANGUAGE] = "language",
                                         [FLAME_KERNEL] = "kernel",
                                         [FLAME_KEY] = "other"};

// The shade follows from the name, so that a function looks the same in every picture.
static const char *style_of(Arena *arena, const FlameName *name, bool is_inlined) {
    uint32_t hash = 0;
    for (const char *at = name->text; *at; at++)
        hash = hash * 31 + (unsigned char)*at;
    return arena_printf(arena, "%s %c%u", kind_names[name->kind], is_inlined ? 'i' : 's',
                        hash % SHADES);
}

// By the change as a share of the larger side. flame.js has the same steps.
static const char *change_style(Arena *arena, const Flame *flame, const FlameNode *node) {
    static const double steps[] = {0.05, 0.2, 0.5, 0.9};
    double own = (double)node->total, change = fabs(own - node->other) / fmax(own, node->other);
    size_t level = 0;
    while (level < COUNT_OF(steps) && change >= steps[level])
        level++;
    bool has_grown = (own > node->other) == (flame->side == FLAME_AFTER);
    return level ? arena_printf(arena, "%s d%zu", has_grown ? "more" : "less", level) : "same";
}

static const char *tooltip_of(const FlamePainter *painter, const FlameNode *node,
                              const char *name) {
    Arena *arena = painter->canvas->arena;
    const Flame *flame = painter->flame;
    const char *own =
        arena_printf(arena, "%s: %s (%s)", name, amount_text(arena, node->total, painter->unit),
                     share_text(arena, node->total, flame->root.total));
    return flame->side == FLAME_ALONE
               ? own
               : arena_printf(arena, "%s, %s %s", own,
                              flame->side == FLAME_AFTER ? "before" : "after",
                              amount_text(arena, node->other, painter->unit));
}

static const char *label_of(Arena *arena, const char *name, double width) {
    double room = (width - 2 * TEXT_INSET) / LETTER_WIDTH;
    size_t length = strlen(name);
    if (room < SHORTEST_LABEL)
        return NULL;
    if ((double)display_width(name, length) <= room)
        return name;
    size_t kept = 0;
    for (double used = 0;;) {
        uint32_t code_point = 0;
        size_t size = utf8_decode(name + kept, length - kept, &code_point);
        used += (double)display_width(name + kept, size);
        if (used + 1 > room)
            return arena_printf(arena, "%.*s\u2026", (int)kept, name);
        kept += size;
    }
}

// How many rows above `node` hold a frame of more than `least`.
static int rows_above(const FlameNode *node, long double least) {
    int rows = 0;
    for (const FlameNode *child = node->first_child; child; child = child->next_sibling) {
        int own = child->total > least ? 1 + rows_above(child, least) : 0;
        rows = own > rows ? own : rows;
    }
    return rows;
}

static int rows_to_draw(const FlameNode *root) {
    int all = rows_above(root, 0),
        wide = rows_above(root, root->total * SLIVER_WIDTH / PANEL_WIDTH);
    return all <= ROWS_FOR_SLIVERS ? all : wide > ROWS_FOR_SLIVERS ? wide : ROWS_FOR_SLIVERS;
}

static void add_frames(const FlamePainter *painter, const FlameNode *node, double x, int y) {
    Canvas *canvas = painter->canvas;
    Arena *arena = canvas->arena;
    long double whole = painter->flame->root.total;
    double width = (double)(node->total / whole) * PANEL_WIDTH;
    if (width < NARROWEST_FRAME)
        return;
    if (y < painter->top_y) {
        svg_add_box(canvas, "cut",
                    (Box){x, painter->top_y - CUT_MARK_HEIGHT, width, CUT_MARK_HEIGHT}, NULL);
        return;
    }
    const FlameName *name = node->place.name ? node->place.name : &root_name;
    const char *words =
        node->is_inlined ? arena_printf(arena, "%s" INLINED_MARK, name->text) : name->text;
    svg_add_box(canvas,
                painter->flame->side ? change_style(arena, painter->flame, node)
                                     : style_of(arena, name, node->is_inlined),
                (Box){x, y, width, FRAME_HEIGHT - 1}, tooltip_of(painter, node, words));
    const char *label = label_of(arena, words, width);
    if (label)
        svg_add_text(canvas, "label", x + TEXT_INSET, y + BASELINE, label);
    for (const FlameNode *child = node->first_child; child; child = child->next_sibling) {
        add_frames(painter, child, x, y - FRAME_HEIGHT);
        x += (double)(child->total / whole) * PANEL_WIDTH;
    }
}

// Three numbers for each frame, callers first: its depth, its name's line, and its total.
// In a comparison, `others` gets its total in the other run.
static void add_nodes(Text *text, Text *others, const size_t *inlined_lines, const FlameNode *node,
                      size_t depth) {
    if (others)
        text_add_real(text_separate(others, ","), node->other);
    text_add_integer(text, depth);
    text_add_char(text, ',');
    text_add_integer(text, !depth             ? 0
                           : node->is_inlined ? inlined_lines[node->place.name->index]
                                              : node->place.name->index + 1);
    text_add_char(text, ',');
    if (node->total < UINT32_MAX && node->total == (uint32_t)node->total)
        text_add_integer(text, (uint32_t)node->total);
    else
        text_add_real(text, node->total);
    for (const FlameNode *child = node->first_child; child; child = child->next_sibling) {
        if (child->total > 0) {
            text_add_char(text, ',');
            add_nodes(text, others, inlined_lines, child, depth + 1);
        }
    }
}

static bool is_ever_inlined(const FlameName *name) {
    const FlameNode *node = name->nodes;
    while (node && !node->is_inlined)
        node = node->next_of_name;
    return node != NULL;
}

static void add_name(Canvas *canvas, const FlameName *name, bool is_inlined) {
    text_printf(&canvas->text, "%s ", style_of(canvas->arena, name, is_inlined));
    svg_add_escaped(canvas, name->text);
    text_add(&canvas->text, is_inlined ? INLINED_MARK : "");
}

// A name has a second line, after all the first ones, for where it is inlined.
static void add_data(Canvas *canvas, const Flame *flame) {
    Text *text = &canvas->text;
    text_add(text, "<metadata class=\"names\">");
    add_name(canvas, &root_name, false);
    vec_each (name, &flame->names) {
        text_add_char(text, '\n');
        add_name(canvas, *name, false);
    }
    size_t *inlined_lines = arena_array(canvas->arena, size_t, flame->names.count);
    size_t last_line = flame->names.count;
    vec_each (name, &flame->names) {
        if (!is_ever_inlined(*name))
            continue;
        inlined_lines[(*name)->index] = ++last_line;
        text_add_char(text, '\n');
        add_name(canvas, *name, true);
    }
    text_add(text, "</metadata>\n<metadata class=\"nodes\">[");
    Text others = {0};
    add_nodes(text, flame->side == FLAME_ALONE ? NULL : &others, inlined_lines, &flame->root, 0);
    text_add(text, "]</metadata>\n");
    if (others.length)
        text_printf(text, "<metadata class=\"others\" data-side=\"%s\">[%s]</metadata>\n",
                    flame->side == FLAME_AFTER ? "before" : "after", others.bytes);
    text_free(&others);
}

static void add_key(Canvas *canvas, int place, const char *style, const char *words) {
    int x = PICTURE_MARGIN + place * KEY_SPACING, y = canvas->y + (TOOLBAR_HEIGHT - KEY_SIZE) / 2;
    svg_add_box(canvas, style, (Box){x, y, KEY_SIZE, KEY_SIZE}, NULL);
    svg_add_text(canvas, "note", x + KEY_SIZE + 5, y + KEY_SIZE - 1, words);
}

static void add_legend(Canvas *canvas, const Flame *flame) {
    if (flame->side != FLAME_ALONE) {
        add_key(canvas, 0, "more d3", "grew");
        add_key(canvas, 1, "less d3", "shrank");
        add_key(canvas, 2, "same", "within 5%");
        return;
    }
    bool is_present[COUNT_OF(kind_names)] = {0};
    vec_each (name, &flame->names)
        is_present[(*name)->kind] = true;
    int place = 0;
    for (FlameKind kind = FLAME_USER; kind <= FLAME_KERNEL; kind++)
        if (is_present[kind])
            add_key(canvas, place++, arena_printf(canvas->arena, "%s s2", kind_names[kind]),
                    kind_names[kind]);
    FlameName *const *inlined = vec_find(name, &flame->names, is_ever_inlined(*name));
    if (inlined)
        add_key(canvas, place, arena_printf(canvas->arena, "%s i2", kind_names[(*inlined)->kind]),
                "inlined");
}

void svg_add_flame(Canvas *canvas, const Flame *flame, Unit unit) {
    Text *text = &canvas->text;
    int rows = rows_to_draw(&flame->root), top_y = canvas->y + TOOLBAR_HEIGHT + CUT_MARK_HEIGHT;
    FlamePainter painter = {canvas, flame, unit, top_y, top_y + rows * FRAME_HEIGHT};
    text_printf(text,
                "<g class=\"flame\" data-unit=\"%s\" data-left=\"%d\" data-width=\"%d\" "
                "data-toolbar=\"%d\" data-root=\"%d\" data-step=\"%d\" data-inset=\"%d\" "
                "data-baseline=\"%d\" data-letter=\"%g\" data-narrowest=\"%g\" "
                "data-rows=\"%d\" data-cut=\"%d\">\n",
                unit_symbol(canvas->arena, unit), PICTURE_MARGIN, PANEL_WIDTH, canvas->y,
                painter.root_y, FRAME_HEIGHT, TEXT_INSET, BASELINE, LETTER_WIDTH, NARROWEST_FRAME,
                rows, CUT_MARK_HEIGHT);
    add_legend(canvas, flame);
    text_add(text, "<g class=\"frames\">\n");
    add_frames(&painter, &flame->root, PICTURE_MARGIN, painter.root_y);
    text_add(text, "</g>\n");
    canvas->y = painter.root_y + FRAME_HEIGHT;
    svg_add_line(canvas, "details", "");
    add_data(canvas, flame);
    text_add(text, "</g>\n");
}
