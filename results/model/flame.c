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
} Climb;

static Text *begin_name(Climb *climb, FlameKind kind) {
    climb->name.length = 0;
    text_add_char(&climb->name, (char)kind);
    return &climb->name;
}

static FlameName *find_name(Climb *climb) {
    const Text *raw = &climb->name;
    Flame *flame = climb->flame;
    FlameName *name = table_find(&flame->names_by_text, raw->bytes, raw->length);
    if (name)
        return name;
    Text printable = {0};
    text_add_printable(&printable, raw->bytes + 1, raw->length - 1, true);
    if (!printable.length)
        text_add(&printable, "[empty]");
    name = arena_new(climb->arena, FlameName);
    *name = (FlameName){(FlameKind)raw->bytes[0], .text = text_finish(&printable, climb->arena)};
    *table_slot(climb->arena, &flame->names_by_text,
                arena_copy(climb->arena, raw->bytes, raw->length), raw->length) = name;
    vec_push(climb->arena, &flame->names, name);
    return name;
}

static FlameNode *add_node(Climb *climb, FlameName *name) {
    FlameNode node = {.place = {climb->node, name}, .next_of_name = name->nodes};
    name->nodes = arena_copy(climb->arena, &node, sizeof node);
    return name->nodes;
}

static FlameNode *find_child(Climb *climb, FlameName *name) {
    FlameNode **earliest = climb->node->earliest_children;
    for (size_t i = 0; i < COUNT_OF(climb->node->earliest_children); i++) {
        if (!earliest[i])
            earliest[i] = add_node(climb, name);
        if (earliest[i]->place.name == name)
            return earliest[i];
    }
    Table *later = &climb->flame->later_children;
    FlamePlace place = {climb->node, name};
    FlameNode *child = table_find(later, &place, sizeof place);
    if (!child) {
        child = add_node(climb, name);
        *table_slot(climb->arena, later, &child->place, sizeof place) = child;
    }
    return child;
}

static void step_up(Climb *climb) {
    climb->node = find_child(climb, find_name(climb));
}

static void climb_remark(Climb *climb, const char *remark) {
    text_add(begin_name(climb, FLAME_KEY), remark);
    step_up(climb);
}

static void climb_stack(Climb *climb, const Stack *stack) {
    if (stack->is_truncated)
        climb_remark(climb, TRUNCATED_FRAME);
    for (size_t i = stack->count; i-- > 0;) {
        const Frame *frame = &stack->frames[i];
        text_add_frame_name(begin_name(climb, frame->is_kernel ? FLAME_KERNEL : FLAME_USER), frame);
        step_up(climb);
    }
    climb->has_frames |= stack->count || stack->is_truncated;
}

// From the outside in, whatever their order in the key: `by kstack, ustack` is one stack.
typedef enum { LAYER_KEYS, LAYER_USER_STACKS, LAYER_KERNEL_STACKS } Layer;

static Layer layer_of(const Value *value) {
    if (value->kind != VALUE_STACK)
        return LAYER_KEYS;
    const Stack *stack = &value->stack;
    return stack->count && stack->frames[stack->count - 1].is_kernel ? LAYER_KERNEL_STACKS
                                                                     : LAYER_USER_STACKS;
}

static void climb_layer(Climb *climb, const ValueList *key, const Unit *units, Layer layer) {
    for (size_t i = 0; i < key->count; i++) {
        const Value *value = &key->items[i];
        if (value->kind == VALUE_TUPLE || value->kind == VALUE_RECORD) {
            climb_layer(climb, &value->list, NULL, layer);
        } else if (layer_of(value) != layer) {
            continue;
        } else if (value->kind == VALUE_STACK) {
            climb_stack(climb, &value->stack);
        } else {
            Text *name = begin_name(climb, FLAME_KEY);
            if (value->kind == VALUE_INTEGER && units)
                text_add_exact(name, value->integer, units[i]);
            else
                text_add_value(name, value);
            step_up(climb);
        }
    }
}

FlameNode *flame_add(Arena *arena, Flame *flame, const Value *key, const Unit *units,
                     long double weight) {
    Climb climb = {arena, flame, .node = &flame->root};
    for (Layer layer = LAYER_KEYS; layer <= LAYER_KERNEL_STACKS; layer++)
        climb_layer(&climb, &key->list, units, layer);
    if (!climb.has_frames)
        climb_remark(&climb, "[no stack]");
    climb.node->own += weight;
    text_free(&climb.name);
    return climb.node;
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
    if (flame->names.count)
        qsort((void *)flame->names.items, flame->names.count, sizeof(FlameName *), compare_names);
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
