// What a program asks of the runtime: printing, clearing, leaving.
#include <string.h>

#include "compiler/builtins/builtin.h"

enum { MAX_JOINED = 32 };

// In the last round, the record that is sent becomes the call's `left`.
static const Type *set_action(Checker *k, Node *call, PlanAction action, Nodes sent) {
    if (!k->is_last_round)
        return &type_void;
    call->left = node_new(k->arena, NODE_TUPLE, call->span);
    TypeMembers members = {0};
    vec_each (item, &sent) {
        const Type *type = type_stored(k->arena, (*item)->type);
        vec_push(k->arena, &members,
                 (TypeMember){(*item)->kind == NODE_LABELLED ? (*item)->text : NULL, type, 0});
        vec_push(k->arena, &call->left->list, *item);
        coerce(k, &vec_last(&call->left->list), type);
    }
    call->left->type = type_record(k->arena, members);
    NodeDetail *detail = detail_of(k->c, call);
    detail->has_action = true;
    detail->action = action;
    return &type_void;
}

static Nodes all_but_first(const Node *call) {
    return (Nodes){call->list.items + 1, call->list.count - 1, call->list.count - 1};
}

static Node *checked_call(Checker *k, const char *builtin, Span span, Node *argument) {
    Node *call = make_call(k->c, builtin, span, argument);
    call->type = builtin_type(k, call);
    return call;
}

static void check_conversion(Checker *k, FormatPiece *piece, Node **argument) {
    const Type *type = (*argument)->type;
    char conversion = piece->conversion;
    if (conversion == 'r') {
        expect(k, *argument, type->kind == TYPE_BLOB && type->shape == SHAPE_BUFFER,
               "a `buf()` for %r");
    } else if (conversion == 'g') {
        piece->flag_names = gfp_names(k->c);
        if (expect(k, *argument, type_is_number(type), "GFP flags for %gr") &&
            !piece->flag_names->names.count)
            reject(k, *argument, "this kernel's tracefs does not name its GFP flags");
    } else if (conversion == 's') {
        if (!expect(k, *argument, !type_is_number(type) || type->labels || type->kind == TYPE_BOOL,
                    "a string for %s"))
            advise(k, "write %%d for a number, or `str()` for the string at an address");
    } else if (type->kind == TYPE_TOKEN && type->shape == SHAPE_CGROUP) {
        coerce(k, argument, &type_uint64);
    } else if (!expect(k, *argument, type_is_number(type) && type->naming != NAMING_OPEN,
                       arena_printf(k->arena, "a number for %%%c", conversion))) {
        if (type->kind != TYPE_UNKNOWN)
            advise(k, "write %%s");
    } else if (type->is_register && !piece->bits && strchr("di", conversion) && k->is_last_round) {
        *argument = checked_call(k, "__register_as_int", (*argument)->span, *argument);
    } else if (type->labels || type->kind == TYPE_BOOL) {
        coerce(k, argument, type_integer(k->arena, type->bits, type->sign));
    }
}

static const Type *check_formatted(Checker *k, Node *call) {
    static const char *const names[] = {[ACTION_PRINTF] = "printf",
                                        [ACTION_ERRORF] = "errorf",
                                        [ACTION_WARNF] = "warnf",
                                        [ACTION_SYSTEM] = "system",
                                        [ACTION_CAT] = "cat"};
    PlanAction action = {.kind = word_index(call->builtin->name, names, COUNT_OF(names))};
    const Node *literal = call->list.items[0];
    if (!expect_literal(k, literal)) {
        advise(k, "traced text is never a format: write `%s(\"%%s\", ...)`", call->text);
        return &type_void;
    }
    const char *problem =
        k->is_last_round ? format_parse(k->arena, literal->text, &action.format) : NULL;
    if (problem || !k->is_last_round)
        return problem ? reject(k, literal, "%s", problem) : &type_void;
    Nodes sent = all_but_first(call);
    size_t wanted = 0;
    vec_each (piece, &action.format) {
        if (piece->conversion && wanted++ < sent.count)
            check_conversion(k, piece, &sent.items[wanted - 1]);
    }
    if (wanted != sent.count)
        return reject(k, wanted < sent.count ? sent.items[wanted] : literal,
                      "the format takes %zu value%s, not %zu", wanted, wanted == 1 ? "" : "s",
                      sent.count);
    return set_action(k, call, action, sent);
}

// A C int leaves the top half of its register clear, and %d is how a script says that it has one.
static IrValue generate_register_as_int(Generator *g, Node *call) {
    IrValue value = generate_number(g, call->list.items[0]);
    return ir_select(g->ir, ir_with(g->ir, IR_SHIFT_RIGHT, value, 32), value,
                     ir_narrow(g->ir, value, 32, true));
}

static bool is_whole_map(const Node *node) {
    return node->kind == NODE_MAP && !node->list.count;
}

// Printing or clearing a map that nothing fills is harmless, and does nothing.
static bool is_filled(Checker *k, Node *call) {
    Node *map = call->list.items[0];
    map->type = &type_void;
    call->store = map->store;
    if (map->store->first_write || !k->is_last_round)
        return true;
    if (!k->is_incomplete)
        report_unwritten(k, map, SEVERITY_WARNING);
    *call = *make_block(k->c, call->span, NULL);
    return false;
}

static const Type *check_map_action(Checker *k, Node *call) {
    Node *map = call->list.items[0];
    if (!is_whole_map(map)) {
        reject(k, map, "`%s` needs a whole map", call->text);
        if (map->kind == NODE_MAP)
            advise(k, "`delete` removes one key");
        return &type_void;
    }
    if (!is_filled(k, call))
        return &type_void;
    return set_action(k, call,
                      (PlanAction){.kind = is_call_to(call, "clear") ? ACTION_CLEAR : ACTION_ZERO},
                      (Nodes){0});
}

static const Type *check_print(Checker *k, Node *call) {
    Node *first = call->list.items[0];
    if (!is_whole_map(first)) {
        if (first->kind == NODE_MAP)
            check_value(k, first);
        if (call->list.count > 1)
            return reject(k, call->list.items[1],
                          "only a whole map is printed with a limit and a divisor");
        return set_action(k, call, (PlanAction){.kind = ACTION_PRINT}, call->list);
    }
    if (!is_filled(k, call))
        return &type_void;
    Wide settings[2] = {0};
    for (size_t i = 1; i < call->list.count; i++)
        expect_constant(k, call->list.items[i], 0, INT64_MAX, &settings[i - 1]);
    PlanAction action = {
        .kind = ACTION_PRINT_MAP, .top = (uint64_t)settings[0], .divisor = (uint64_t)settings[1]};
    return set_action(k, call, action, (Nodes){0});
}

static const Type *check_time(Checker *k, Node *call) {
    Nodes sent = {0};
    vec_push(k->arena, &sent, checked_call(k, "nsecs", call->span, NULL));
    const char *format = call->list.count ? expect_literal(k, call->list.items[0]) : "%H:%M:%S\n";
    return set_action(k, call, (PlanAction){.kind = ACTION_TIME, .text = format}, sent);
}

static const Type *check_trace(Checker *k, Node *call) {
    if (!call->detail)
        return reject(
            k, call,
            "`trace` is a query's measure, as in `disk: trace(comm)`; a block has `printf`");
    Nodes sent = {0};
    Node *time = make_named(k->c, NODE_LABELLED, call->span, "time",
                            checked_call(k, "now", call->span, NULL));
    time->type = &type_uint64;
    vec_push(k->arena, &sent, time);
    vec_each (column, &call->list)
        vec_push(k->arena, &sent, *column);
    return set_action(k, call, (PlanAction){.kind = ACTION_TRACE}, sent);
}

static const Type *check_follow(Checker *k, Node *call) {
    return set_action(k, call, (PlanAction){.kind = ACTION_FOLLOW}, call->list);
}

static const Type *check_group_news(Checker *k, Node *call) {
    ActionKind kind = is_call_to(call, "__group_made") ? ACTION_GROUP_MADE : ACTION_GROUP_STARTED;
    return set_action(k, call, (PlanAction){.kind = kind}, all_but_first(call));
}

static const Type *check_exit(Checker *k, Node *call) {
    Wide status = 0;
    if (call->list.count && expect_number(k, call->list.items[0]) &&
        constant_value(NULL, call->list.items[0], &status))
        expect_constant(k, call->list.items[0], 0, UINT8_MAX, &status);
    return set_action(k, call, (PlanAction){.kind = ACTION_EXIT}, (Nodes){0});
}

static IrValue generate_exit(Generator *g, Node *call) {
    Ir *ir = g->ir;
    if (call->list.count)
        ir_store_exactly(ir, control_at(g, offsetof(Control, exit_status)),
                         generate_number(g, call->list.items[0]));
    ir_store_exactly(ir, control_at(g, offsetof(Control, is_live)), ir_int(ir, 0));
    ir_store_exactly(ir, control_at(g, offsetof(Control, exit_requested)), ir_int(ir, 1));
    generate_action(g, call);
    ir_jump(g->ir, g->function->on_return);
    return NULL;
}

static const Type *check_join(Checker *k, Node *call) {
    const Node *array = call->list.items[0];
    expect(k, array, type_is_number(array->type) || array->type->kind == TYPE_FOREIGN,
           "the address of an array of strings");
    const char *separator = call->list.count > 1 ? expect_literal(k, call->list.items[1]) : " ";
    set_action(k, call, (PlanAction){.kind = ACTION_JOIN, .text = separator}, (Nodes){0});
    if (!k->is_last_round)
        return &type_void;
    Shape strings = {
        .kind = SHAPE_ARRAY,
        .element = type_shape(k->arena, type_string(k->arena, k->c->settings.max_strlen + 1))};
    strings.size = strings.element->size * MAX_JOINED;
    Shape *sent = arena_make(k->arena, Shape, .kind = SHAPE_TUPLE, .size = 8 + strings.size);
    vec_push(k->arena, &sent->members, (ShapeMember){.shape = type_shape(k->arena, &type_uint64)});
    vec_push(k->arena, &sent->members,
             (ShapeMember){.offset = 8, .shape = arena_copy(k->arena, &strings, sizeof strings)});
    call->detail->action.arguments = sent;
    return &type_void;
}

static IrValue generate_join(Generator *g, Node *call) {
    Ir *ir = g->ir;
    IrBlock done = ir_block(ir);
    skip_own_calls(g, done);
    uint32_t most = (uint32_t)g->c->settings.max_strlen, size = (uint32_t)round_up(most + 1, 8);
    IrValue array = generate_address(g, call->list.items[0]);
    IrValue record = take_space(g, 16 + size * MAX_JOINED), count = ir_offset(ir, record, 8),
            pointer = take_space(g, 8);
    ir_store(ir, count, ir_int(ir, 0), 8);
    // The extra turn only learns whether there were more.
    CountedLoop loop = begin_counted_loop(g, MAX_JOINED + 1);
    read_memory(g, pointer, ir_int(ir, 8),
                ir_apply(ir, IR_ADD, array, ir_with(ir, IR_MULTIPLY, loop.index, 8)));
    ir_jump_unless(ir, ir_load(ir, pointer, 8), loop.done);
    ir_store_exactly(ir, count, ir_with(ir, IR_ADD, loop.index, 1));
    ir_jump_if(ir, ir_test_with(ir, IR_EQUAL, loop.index, MAX_JOINED), loop.done);
    IrValue offset = ir_with(ir, IR_MULTIPLY, ir_at_most(ir, loop.index, MAX_JOINED - 1), size);
    read_string(g, ir_offset_by(ir, ir_offset(ir, record, 16), offset), size,
                ir_load(ir, pointer, 8), most);
    end_counted_loop(g, loop);
    IrValue filled =
        ir_with(ir, IR_MULTIPLY, ir_at_most(ir, ir_load_exactly(ir, count, 8), MAX_JOINED), size);
    send_record(g, call, record, ir_with(ir, IR_ADD, filled, 16));
    ir_enter(ir, done);
    return NULL;
}

static const Type *check_unpaired(Checker *k, Node *call) {
    expect_literal(k, call->list.items[0]);
    return &type_void;
}

static IrValue generate_unpaired(Generator *g, Node *call) {
    count_event(g, (PlanCounter){COUNTER_UNPAIRED, NO_SPAN, call->list.items[0]->text, NULL});
    return NULL;
}

static IrValue generate_unseen(Generator *g, Node *call) {
    const Query *query = call->detail->query;
    int counter =
        plan_counter(g->c, (PlanCounter){COUNTER_UNSEEN, query ? query->syntax->span : NO_SPAN,
                                         call->list.items[0]->text, NULL});
    if (query)
        vec_push(g->c->arena, &g->c->plan->queries.items[query->index].unseen_counters, counter);
    count_at(g, counter);
    return NULL;
}

static const Type *check_caution(Checker *k, Node *call) {
    expect_number(k, call->list.items[1]);
    expect_literal(k, call->list.items[2]);
    return expect_number(k, call->list.items[0]) ? call->list.items[0]->type : &type_unknown;
}

// It passes its value on, so that it is dropped with a field that nobody reads.
static IrValue generate_caution(Generator *g, Node *call) {
    IrBlock after = ir_block(g->ir);
    generate_jump_unless(g, call->list.items[1], after);
    CounterKind kind = is_call_to(call, "caution") ? COUNTER_WARNING : COUNTER_LOST_KEYS;
    count_event(g, (PlanCounter){kind, NO_SPAN, call->list.items[2]->text, NULL});
    ir_enter(g->ir, after);
    return generate(g, call->list.items[0]);
}

enum { ON_MAP = BUILTIN_TAKES_MAP | BUILTIN_WRITES_MAP };

#define ACTION(name, least, most, flags, checker)                                                  \
    {name, least, most, flags, .check = checker, .generate = generate_action}

const Builtin action_builtins[] = {
    ACTION("printf", 1, ANY_NUMBER, BUILTIN_EFFECT, check_formatted),
    ACTION("errorf", 1, ANY_NUMBER, BUILTIN_EFFECT, check_formatted),
    ACTION("warnf", 1, ANY_NUMBER, BUILTIN_EFFECT, check_formatted),
    ACTION("cat", 1, ANY_NUMBER, BUILTIN_EFFECT, check_formatted),
    ACTION("system", 1, ANY_NUMBER, BUILTIN_EFFECT | BUILTIN_UNSAFE, check_formatted),
    ACTION("print", 1, 3, BUILTIN_EFFECT | BUILTIN_TAKES_MAP, check_print),
    ACTION("clear", 1, 1, ON_MAP, check_map_action),
    ACTION("zero", 1, 1, ON_MAP, check_map_action),
    ACTION("time", 0, 1, BUILTIN_EFFECT, check_time),
    ACTION("trace", 0, ANY_NUMBER, BUILTIN_EFFECT | BUILTIN_LABELS, check_trace),
    {"join", 1, 2, BUILTIN_EFFECT, .check = check_join, .generate = generate_join},
    {"exit", 0, 1, BUILTIN_EFFECT, .check = check_exit, .generate = generate_exit},
    {"unpaired", 1, 1, BUILTIN_EFFECT, .check = check_unpaired, .generate = generate_unpaired},
    {"caution", 3, 3, .check = check_caution, .generate = generate_caution},
    {"__lost_if", 3, 3, .check = check_caution, .generate = generate_caution},
    {"__unseen", 1, 1, BUILTIN_EFFECT, .check = check_unpaired, .generate = generate_unseen},
    ACTION("__group_made", 3, 3, ON_MAP, check_group_news),
    ACTION("__group_started", 4, 4, ON_MAP, check_group_news),
    ACTION("__follow", 3, 3, BUILTIN_EFFECT, check_follow),
    {"__register_as_int", 1, 1, .type = &type_int64, .generate = generate_register_as_int},
    {0},
};
