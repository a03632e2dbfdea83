#include "results/model/flame.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "base/terminal.h"

// One row's way from the root.
typedef struct {
    Arena *arena;
    Flame *flame;
    FlameNode *node;
    Text name; // the next frame's kind in one byte, then its name
    bool has_frames;
} FlamePath;

static Text *begin_name(FlamePath *path, FlameKind kind) {
    path->name.length = 0;
    text_add_char(&path->name, (char)kind);
    return &path->name;
}

static FlameName *find_name(FlamePath *path) {
    const Text *raw = &path->name;
    Flame *flame = path->flame;
    FlameName *name = table_find(&flame->names_by_text, raw->bytes, raw->length);
    if (name)
        return name;
    Text printable = {0};
    text_add_printable(&printable, raw->bytes + 1, raw->length - 1, true);
    if (!printable.length)
        text_add(&printable, "[empty]");
    name = arena_make(path->arena, FlameName, (FlameKind)raw->bytes[0],
                      .text = text_finish(&printable, path->arena));
    table_put(path->arena, &flame->names_by_text, raw->bytes, raw->length, name);
    vec_push(path->arena, &flame->names, name);
    return name;
}

static FlameNode *add_node(FlamePath *path, FlameName *name) {
    name->nodes = arena_make(path->arena, FlameNode, .place = {path->node, name},
                             .is_inlined = true, .next_of_name = name->nodes);
    return name->nodes;
}

static FlameNode *find_child(FlamePath *path, FlameName *name) {
    FlameNode **earliest = path->node->earliest_children;
    for (size_t i = 0; i < COUNT_OF(path->node->earliest_children); i++) {
        if (!earliest[i])
            earliest[i] = add_node(path, name);
        if (earliest[i]->place.name == name)
            return earliest[i];
    }
    Table *later = &path->flame->later_children;
    FlamePlace place = {path->node, name};
    FlameNode *child = table_find(later, &place, sizeof place);
    if (!child) {
        child = add_node(path, name);
        *table_slot(path->arena, later, &child->place, sizeof place) = child;
    }
    return child;
}

static void append_name(FlamePath *path, bool is_inlined) {
    path->node = find_child(path, find_name(path));
    path->node->is_inlined &= is_inlined;
}

static void append_remark(FlamePath *path, const char *remark) {
    text_add(begin_name(path, FLAME_KEY), remark);
    append_name(path, false);
}

static void append_stack(FlamePath *path, const Stack *stack) {
    if (stack->is_truncated)
        append_remark(path, TRUNCATED_FRAME);
    for (size_t i = stack->count; i-- > 0;) {
        const Frame *frame = &stack->frames[i];
        FlameKind kind = frame->is_kernel     ? FLAME_KERNEL
                         : frame->is_language ? FLAME_LANGUAGE
                                              : FLAME_USER;
        text_add_frame_name(begin_name(path, kind), frame);
        append_name(path, frame->is_inlined);
    }
    path->has_frames |= stack->count || stack->is_truncated;
}

// From the outside in, whatever their order in the key: `by kstack, ustack` is one stack.
typedef enum { LAYER_KEYS, LAYER_USER_STACKS, LAYER_KERNEL_STACKS } Layer;

static Layer layer_of(const Value *value) {
    if (value->kind != VALUE_STACK)
        return LAYER_KEYS;
    return stack_is_of_kernel(&value->stack) ? LAYER_KERNEL_STACKS : LAYER_USER_STACKS;
}

static void append_layer(FlamePath *path, const ValueList *key, const Unit *units, Layer layer) {
    for (size_t i = 0; i < key->count; i++) {
        const Value *value = &key->items[i];
        if (value->kind == VALUE_TUPLE || value->kind == VALUE_RECORD) {
            append_layer(path, &value->list, NULL, layer);
        } else if (layer_of(value) != layer) {
            continue;
        } else if (value->kind == VALUE_STACK) {
            append_stack(path, &value->stack);
        } else {
            Text *name = begin_name(path, FLAME_KEY);
            if (value->kind == VALUE_INTEGER && units)
                text_add_exact(name, value->integer, units[i]);
            else
                text_add_value(name, value);
            append_name(path, false);
        }
    }
}

FlameNode *flame_add(Arena *arena, Flame *flame, const Value *key, const Unit *units,
                     long double weight) {
    FlamePath path = {arena, flame, .node = &flame->root};
    for (Layer layer = LAYER_KEYS; layer <= LAYER_KERNEL_STACKS; layer++)
        append_layer(&path, &key->list, units, layer);
    if (!path.has_frames)
        append_remark(&path, EMPTY_STACK);
    path.node->own += weight;
    text_free(&path.name);
    return path.node;
}

static int compare_names(const void *left, const void *right) {
    const FlameName *a = *(FlameName *const *)left, *b = *(FlameName *const *)right;
    int order = strcmp(a->text, b->text);
    return order ? order : (int)a->kind - (int)b->kind;
}

static void add_up(Flame *flame, FlameNode *node, long double divisor) {
    node->own /= divisor;
    node->total = node->own > 0 ? node->own : 0;
    flame->negative_count += node->own < 0;
    for (FlameNode *child = node->first_child; child; child = child->next_sibling) {
        add_up(flame, child, divisor);
        node->total += child->total;
        node->other += child->other;
    }
}

void flame_finish(Flame *flame, long double divisor) {
    vec_sort(&flame->names, compare_names);
    for (size_t i = flame->names.count; i-- > 0;) {
        FlameName *name = flame->names.items[i];
        name->index = i;
        for (FlameNode *node = name->nodes; node; node = node->next_of_name) {
            node->next_sibling = node->place.parent->first_child;
            node->place.parent->first_child = node;
        }
    }
    add_up(flame, &flame->root, divisor);
}
