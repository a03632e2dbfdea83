#include "runtime/read/decode.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <string.h>

#include "base/unwind.h"
#include "host/kernel/clock.h"
#include "host/kernel/users.h"
#include "runtime/read/stack_parts.h"
#include "runtime/read/stacks.h"

enum { WORD = sizeof(uint64_t), LONGEST_TIME = 1024 };

const Shape *shape_present(const Shape *shape) {
    return shape->kind == SHAPE_OPTIONAL ? shape->element : shape;
}

bool shape_has(const Shape *shape, bool (*test)(const Shape *part)) {
    if (!shape)
        return false;
    vec_each (member, &shape->members)
        if (shape_has(member->shape, test))
            return true;
    return test(shape) || shape_has(shape->element, test);
}

static bool is_cgroup(const Shape *shape) {
    return shape->kind == SHAPE_CGROUP || shape->kind == SHAPE_CGROUP_PATHS;
}

static bool shows_cgroups(const Plan *plan) {
    vec_each (store, &plan->stores)
        if (shape_has(store->key, is_cgroup) || shape_has(store->value, is_cgroup))
            return true;
    vec_each (action, &plan->actions)
        if (shape_has(action->arguments, is_cgroup))
            return true;
    return false;
}

void decoder_open(Decoder *decoder, const Plan *plan, const Maps *maps) {
    *decoder = (Decoder){.plan = plan, .maps = maps, .symbols = symbols_open()};
    decoder_check_clock(decoder);
    // A group that is removed during the run can only be named if it was seen before.
    if (shows_cgroups(plan)) {
        decoder->cgroups = cgroup_names_open(&decoder->arena);
        cgroup_names_refresh(decoder->cgroups);
    }
    if (plan->mark_map != NONE)
        decoder->directory = directory_open(&decoder->arena, NULL);
}

void decoder_close(Decoder *decoder) {
    unwinder_close(decoder->unwinder);
    if (decoder->symbols)
        symbols_close(decoder->symbols);
    if (decoder->cgroups)
        cgroup_names_close(decoder->cgroups);
    arena_free(&decoder->arena);
    arena_free(&decoder->stack_arena);
}

// Only a real step is followed: the jitter of reading two clocks would put events out of order.
void decoder_check_clock(Decoder *decoder) {
    uint64_t before = clock_now(), wall = clock_read(CLOCK_REALTIME), after = clock_now();
    uint64_t boot_time = wall - before, slack = after - before + MILLISECOND;
    if (boot_time - decoder->boot_time + slack > 2 * slack)
        decoder->boot_time = boot_time;
}

static uint64_t word_at(const uint8_t *bytes, size_t size) {
    uint64_t word = 0;
    memcpy(&word, bytes, size < WORD ? size : WORD);
    return word;
}

// In a packed struct, a bit-field can reach past the bytes of its own type.
static Wide read_bits(const Shape *shape, const uint8_t *bytes, unsigned offset, unsigned width) {
    width = width ? width : shape->size < WORD ? shape->size * 8 : 64;
    size_t size = (offset + width + 7) / 8;
    unsigned __int128 bits = 0;
    memcpy(&bits, bytes, size < sizeof bits ? size : sizeof bits);
    width = width < 64 ? width : 64;
    Wide range = (Wide)1 << width, number = (Wide)(bits >> offset) & (range - 1);
    return shape->is_signed && number >= range / 2 ? number - range : number;
}

Wide decode_number(const ShapeMember *member, const uint8_t *parent) {
    const uint8_t *bytes = parent + member->offset;
    if (member->shape->kind != SHAPE_OPTIONAL)
        return read_bits(member->shape, bytes, member->bit_offset, member->bit_width);
    return word_at(bytes, WORD) ? read_bits(member->shape->element, bytes + WORD, 0, 0) : 0;
}

static Value number_value(Arena *arena, const Shape *shape, Wide number) {
    if (shape->kind != SHAPE_INTEGER)
        return (Value){shape->kind == SHAPE_BOOL ? VALUE_BOOL : VALUE_ADDRESS,
                       .integer = shape->kind == SHAPE_BOOL ? number != 0 : number};
    if (!shape->labels)
        return integer_value(number);
    vec_each (label, &shape->labels->names)
        if (label->value == (int64_t)number)
            return string_value(label->name);
    if (!shape->labels->unnamed_prefix)
        return number ? integer_value(number) : NULL_VALUE;
    Text name = {0};
    text_add(&name, shape->labels->unnamed_prefix);
    text_add_integer(&name, number);
    return string_value(text_finish(&name, arena));
}

static Value decode_string(const Decoder *decoder, Arena *arena, const Shape *shape,
                           const uint8_t *bytes) {
    const char *string = (const char *)bytes, *trailer = decoder->plan->cut_trailer;
    size_t length = strnlen(string, shape->size);
    if (shape->marks_cuts && trailer && length + 1 < shape->size &&
        bytes[length + 1] == STRING_CUT_MARK)
        return string_value(arena_printf(arena, "%s%s", string, trailer));
    return (Value){VALUE_STRING, .string = {string, length}};
}

static Value decode_buffer(const Shape *shape, const uint8_t *bytes) {
    uint64_t length = word_at(bytes, WORD), room = shape->size - WORD;
    return (Value){VALUE_BUFFER,
                   .string = {(const char *)bytes + WORD, length < room ? length : room}};
}

static Value decode_array(Decoder *decoder, Arena *arena, const Shape *shape,
                          const uint8_t *bytes) {
    size_t step = shape->element->size, count = step ? shape->size / step : 0;
    Value *items = arena_array(arena, Value, count);
    for (size_t i = 0; i < count; i++)
        items[i] = decode(decoder, arena, shape->element, bytes + i * step);
    return (Value){VALUE_ARRAY, .list = {items, NULL, count}};
}

static Value decode_members(Decoder *decoder, Arena *arena, const Shape *shape,
                            const uint8_t *bytes) {
    size_t count = shape->members.count;
    Value *items = arena_array(arena, Value, count);
    const char **names =
        shape->kind == SHAPE_RECORD ? arena_array(arena, const char *, count) : NULL;
    for (size_t i = 0; i < count; i++) {
        const ShapeMember *member = &shape->members.items[i];
        items[i] = decode_member(decoder, arena, member, bytes);
        if (names)
            names[i] = member->name ? member->name : "";
    }
    return (Value){names ? VALUE_RECORD : VALUE_TUPLE, .list = {items, names, count}};
}

static const char *inet_text(Arena *arena, const uint8_t *bytes) {
    char text[INET6_ADDRSTRLEN];
    bool is_known = inet_ntop((int)word_at(bytes, WORD), bytes + WORD, text, sizeof text);
    return is_known ? arena_strdup(arena, text) : "";
}

// What `table` holds for `key`: null until the caller fills it in.
static void **remembered(Arena *arena, Table *table, uint64_t key) {
    const void *lasting =
        table_find(table, &key, sizeof key) ? &key : arena_copy(arena, &key, sizeof key);
    return table_slot(arena, table, lasting, sizeof key);
}

void decoder_keep_stacks(Decoder *decoder, const Table *ids) {
    Arena arena = {0};
    Table kept = {0};
    for (size_t i = 0; i < decoder->stacks.capacity; i++) {
        const TableEntry *entry = &decoder->stacks.entries[i];
        if (!entry->value || !table_find(ids, entry->key, entry->key_size))
            continue;
        Stack *stack = arena_copy(&arena, entry->value, sizeof *stack);
        stack->frames = arena_copy(&arena, stack->frames, stack->count * sizeof(Frame));
        *remembered(&arena, &kept, *(const uint64_t *)entry->key) = stack;
    }
    arena_free(&decoder->stack_arena);
    decoder->stack_arena = arena;
    decoder->stacks = kept;
    unwinder_keep_stacks(decoder->unwinder, ids);
}

static const char *user_name(Decoder *decoder, uint64_t uid) {
    void **name = remembered(&decoder->arena, &decoder->users, uid);
    if (!*name) {
        const char *found = user_account(&decoder->arena, (uid_t)uid).name;
        *name = (void *)(found ? found : arena_printf(&decoder->arena, "%" PRIu64, uid));
    }
    return *name;
}

static const char *cgroup_text(Decoder *decoder, Arena *arena, const Shape *shape, uint64_t id) {
    const char *name = shape->kind == SHAPE_CGROUP
                           ? cgroup_name(decoder->cgroups, id)
                           : cgroup_paths(decoder->cgroups, id, shape->text ? shape->text : "*");
    const NamedGroup *made =
        !name && decoder->directory ? directory_find(decoder->directory, id) : NULL;
    return name ? name : made ? made->path : arena_printf(arena, "[cgroup %" PRIu64 "]", id);
}

// A group that cannot be seen from here may well be in a container, so that is not null.
static Value group_name(Decoder *decoder, Arena *arena, const Shape *shape, uint64_t id) {
    if (id && !directory_find(decoder->directory, id) &&
        table_add(&decoder->arena, &decoder->sought_groups, &id, sizeof id))
        directory_list(decoder->directory, arena);
    const NamedGroup *group = directory_find(decoder->directory, id);
    if (!group)
        return id ? string_value(arena_printf(arena, "[cgroup %" PRIu64 "]", id)) : NULL_VALUE;
    const char *name = group->names[word_index(shape->text, group_kind_names, GROUP_UNIT)];
    return name ? string_value(name) : NULL_VALUE;
}

const char *decode_time(Decoder *decoder, Arena *arena, const char *format, uint64_t time) {
    struct timespec wall = clock_timespec(decoder->boot_time + time);
    Text expanded = {0};
    for (const char *at = format; *at; at++) {
        if (at[0] == '%' && at[1] == 'f')
            text_printf(&expanded, "%06ld", wall.tv_nsec / 1000);
        else
            text_append(&expanded, at, at[0] == '%' && at[1] ? 2 : 1);
        at += at[0] == '%' && at[1];
    }
    struct tm parts = {0};
    localtime_r(&wall.tv_sec, &parts);
    size_t room = expanded.length + LONGEST_TIME;
    char *text = arena_alloc(arena, room);
    text[strftime(text, room, text_string(&expanded), &parts)] = '\0';
    text_free(&expanded);
    return text;
}

static Value symbol_value(Arena *arena, Frame frame) {
    if (frame.function)
        return string_value(frame.function);
    Text name = {0};
    text_add_frame_name(&name, &frame);
    return string_value(text_finish(&name, arena));
}

// Once the probes have stopped, no event is lost by waiting, and the last results get every name.
static void follow_downloads(Decoder *decoder) {
    const Control *control = maps_control(decoder->maps, decoder->plan);
    if (symbols_follow_downloads(decoder->symbols, !control->is_live))
        decoder->stacks = (Table){0};
}

static Value decode_user_symbol(Decoder *decoder, Arena *arena, const uint8_t *bytes) {
    follow_downloads(decoder);
    UserAddress user;
    memcpy(&user, bytes, sizeof user);
    return symbol_value(arena,
                        symbols_user_frame(decoder->symbols, user.image, user.address, false));
}

static Value decode_stack(Decoder *decoder, Arena *arena, const Shape *shape, uint64_t id) {
    static const Frame lost = {.function = LOST_FRAME};
    Stack stack = {0};
    if (id) {
        follow_downloads(decoder);
        void **known = remembered(&decoder->stack_arena, &decoder->stacks, id);
        if (!*known)
            *known = stack_read(decoder, id);
        stack = *known ? *(const Stack *)*known : (Stack){.frames = &lost, .count = 1};
        decoder->forgotten_stacks += !*known && id != (LOST_STACK | 1);
    }
    stack.style = shape->stack_style;
    Value value = stack_part(arena, stack, shape->stack_part);
    decoder->truncated_stacks += value.kind == VALUE_STACK && value.stack.is_truncated &&
                                 shape->stack_part != STACK_PART_TESTED;
    return value;
}

void decode_addresses(Decoder *decoder, const Shape *shape, const uint8_t *bytes,
                      StackAddresses *addresses) {
    vec_each (member, &shape->members)
        decode_addresses(decoder, member->shape, bytes + member->offset, addresses);
    if (shape->kind == SHAPE_OPTIONAL && word_at(bytes, WORD))
        decode_addresses(decoder, shape->element, bytes + WORD, addresses);
    uint64_t id = shape->kind == SHAPE_STACK ? word_at(bytes, WORD) : 0;
    if (!id || !decoder->unwinder)
        return;
    follow_downloads(decoder);
    if (!table_find(&decoder->stacks, &id, sizeof id))
        stack_addresses_add(addresses, decoder, id);
}

Value decode(Decoder *decoder, Arena *arena, const Shape *shape, const uint8_t *bytes) {
    switch (shape->kind) {
    case SHAPE_BOOL:
    case SHAPE_INTEGER:
    case SHAPE_ADDRESS:
        return number_value(arena, shape, read_bits(shape, bytes, 0, 0));
    case SHAPE_STRING:
        return decode_string(decoder, arena, shape, bytes);
    case SHAPE_BUFFER:
        return decode_buffer(shape, bytes);
    case SHAPE_ARRAY:
        return decode_array(decoder, arena, shape, bytes);
    case SHAPE_TUPLE:
    case SHAPE_RECORD:
        return decode_members(decoder, arena, shape, bytes);
    case SHAPE_OPTIONAL:
        return word_at(bytes, WORD) ? decode(decoder, arena, shape->element, bytes + WORD)
                                    : NULL_VALUE;
    case SHAPE_INET:
        return string_value(inet_text(arena, bytes));
    case SHAPE_MAC:
        return string_value(arena_printf(arena, "%02X:%02X:%02X:%02X:%02X:%02X", bytes[0], bytes[1],
                                         bytes[2], bytes[3], bytes[4], bytes[5]));
    case SHAPE_USERNAME:
        return string_value(user_name(decoder, word_at(bytes, WORD)));
    case SHAPE_CGROUP:
    case SHAPE_CGROUP_PATHS:
        if (shape->kind == SHAPE_CGROUP && !word_at(bytes, WORD))
            return (Value){.kind = VALUE_NULL};
        return string_value(cgroup_text(decoder, arena, shape, word_at(bytes, WORD)));
    case SHAPE_GROUP_NAME:
        return group_name(decoder, arena, shape, word_at(bytes, WORD));
    case SHAPE_TIME:
        return string_value(decode_time(decoder, arena, shape->text, word_at(bytes, WORD)));
    case SHAPE_KERNEL_SYMBOL:
        return symbol_value(arena,
                            symbols_kernel_frame(decoder->symbols, word_at(bytes, WORD), false));
    case SHAPE_USER_SYMBOL:
        return decode_user_symbol(decoder, arena, bytes);
    case SHAPE_STACK:
        return decode_stack(decoder, arena, shape, word_at(bytes, WORD));
    }
    return NULL_VALUE;
}

Value decode_member(Decoder *decoder, Arena *arena, const ShapeMember *member,
                    const uint8_t *parent) {
    return member->bit_width ? number_value(arena, member->shape, decode_number(member, parent))
                             : decode(decoder, arena, member->shape, parent + member->offset);
}
