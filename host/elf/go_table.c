#include "host/elf/go_table.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file_version.h"
#include "base/table.h"
#include "host/arch/arch.h"
#include "host/elf/go_module.h"

enum { BLOCK_BYTES = 4096, CACHED_BLOCKS = 128 };

// Real programs stay far below these. They bound what a damaged table can cost.
enum {
    LONGEST_STRING = 4096,
    MAX_KEPT_BYTES = 64 << 20,
    LARGEST_FUNCTION = 16 << 20,
    DEEPEST_INLINING = 256,
    MAX_INLINED_BYTES = 64 << 20, // a function's size, times the depth to which it is looked into
};

#define ABSENT UINT32_MAX

struct GoTable {
    int fd;
    FileVersion version;
    GoModule module;
    uint8_t wrapper_role; // 0 until it is needed
    Arena arena;
    Table kept; // strings, by their place in the file
    size_t kept_bytes;
    char string[LONGEST_STRING];
    uint64_t block_ends[CACHED_BLOCKS]; // in the file; 0 for none
    uint8_t blocks[CACHED_BLOCKS][BLOCK_BYTES];
};

// ---- Bytes

static bool load_block(GoTable *table, uint64_t number) {
    size_t slot = number % CACHED_BLOCKS;
    struct stat status;
    ssize_t size =
        pread(table->fd, table->blocks[slot], BLOCK_BYTES, (off_t)(number * BLOCK_BYTES));
    bool is_read =
        size > 0 && fstat(table->fd, &status) == 0 && file_is_at(&status, table->version);
    table->block_ends[slot] = is_read ? number * BLOCK_BYTES + (uint64_t)size : 0;
    return is_read;
}

static bool read_byte(GoTable *table, FilePart part, uint64_t at, uint8_t *byte) {
    uint64_t offset = part.offset + at, number = offset / BLOCK_BYTES;
    const uint64_t *end = &table->block_ends[number % CACHED_BLOCKS];
    if (at >= part.size || ((*end - 1) / BLOCK_BYTES != number && !load_block(table, number)) ||
        offset >= *end)
        return false;
    *byte = table->blocks[number % CACHED_BLOCKS][offset % BLOCK_BYTES];
    return true;
}

static bool read_bytes(GoTable *table, FilePart part, uint64_t at, void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        if (!read_byte(table, part, at + i, (uint8_t *)bytes + i))
            return false;
    return true;
}

static uint32_t read_number(GoTable *table, FilePart part, uint64_t at) {
    uint32_t number = 0;
    return read_bytes(table, part, at, &number, sizeof number) ? number : ABSENT;
}

// An offset into the middle of a string is a sign of damage.
static char *read_string(GoTable *table, FilePart part, uint32_t at) {
    uint8_t byte = 0;
    size_t length = 0;
    bool is_sound = !at || (read_byte(table, part, at - 1, &byte) && !byte);
    while (is_sound && length < LONGEST_STRING - 1 &&
           (is_sound = read_byte(table, part, at + length, &byte)) && byte)
        table->string[length++] = (char)byte;
    table->string[is_sound ? length : 0] = '\0';
    return table->string;
}

static const char *keep_string(GoTable *table, FilePart part, uint32_t at, bool is_name) {
    uint64_t offset = part.offset + at;
    const char *kept = table_find(&table->kept, &offset, sizeof offset);
    if (kept || table->kept_bytes > MAX_KEPT_BYTES)
        return kept;
    const char *string = read_string(table, part, at);
    if (!*string)
        return NULL;
    const char *types = is_name ? strchr(string, '[') : NULL;
    const char *rest = types ? strrchr(types, ']') : NULL;
    kept = types ? arena_printf(&table->arena, "%.*s[...%s", (int)(types - string), string,
                                rest ? rest : "]")
                 : arena_strdup(&table->arena, string);
    table_put(&table->arena, &table->kept, &offset, sizeof offset, kept);
    table->kept_bytes += strlen(kept) + sizeof offset;
    return kept;
}

const char *go_name(GoTable *table, uint32_t name) {
    return read_string(table, table->module.names, name);
}

const char *go_shown_name(GoTable *table, uint32_t name) {
    return keep_string(table, table->module.names, name, true);
}

bool go_read_code(GoTable *table, uint64_t address, uint8_t *bytes, size_t size) {
    return read_bytes(table, table->module.code, address - table->module.text, bytes, size);
}

// ---- Functions

// The index has two numbers for each function, and then the end of the last.
static uint32_t entry_of(GoTable *table, size_t index) {
    return read_number(table, table->module.index, 8 * index);
}

static uint32_t record_of(GoTable *table, size_t index) {
    return read_number(table, table->module.index, 8 * index + 4);
}

static bool is_in_order(GoTable *table) {
    uint32_t previous = 0;
    for (size_t i = 0; i <= table->module.function_count; i++) {
        uint32_t entry = entry_of(table, i);
        if (entry < previous || entry == ABSENT)
            return false;
        previous = entry;
    }
    return previous == table->module.code.size;
}

GoTable *go_table_open(const ElfFile *file) {
    GoModule module;
    struct stat status;
    if (!go_module_find(file, &module) || fstat(file->fd, &status) != 0 ||
        module.code.size > (uint64_t)status.st_size)
        return NULL;
    GoTable *table = memset(must_realloc(NULL, sizeof *table), 0, offsetof(GoTable, blocks));
    table->fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
    table->version = file_version(&status);
    table->module = module;
    if (is_in_order(table))
        return table;
    go_table_close(table);
    return NULL;
}

void go_table_close(GoTable *table) {
    if (!table)
        return;
    if (table->fd >= 0)
        close(table->fd);
    arena_free(&table->arena);
    free(table);
}

size_t go_table_memory(const GoTable *table) {
    return sizeof *table + table->kept_bytes + table->kept.capacity * sizeof(TableEntry);
}

size_t go_function_count(const GoTable *table) {
    return table->module.function_count;
}

// A record is a head, from 1.20 the function's first line, and a tail. Then come the offsets of its
// further runs, and those of its extras.
typedef struct {
    uint32_t entry, name, argument_bytes, recovery;
    uint32_t frame_sizes, paths, lines, run_count, unit;
} RecordHead;

typedef struct {
    uint8_t role, flags, padding, extra_count;
} RecordTail;

enum { FLAG_OUTERMOST = 1, FLAG_SWITCHES_STACK = 2, FLAG_ASSEMBLY = 4 };
enum { RUNS_OF_INLINING = 2, EXTRA_ARGUMENT_MAP = 0, EXTRA_INLINED_TREE = 3 };

static uint64_t tail_of(const GoTable *table, uint64_t record) {
    return record + sizeof(RecordHead) + (table->module.is_before_1_20 ? 0 : sizeof(uint32_t));
}

static uint32_t read_listed(GoTable *table, uint64_t list, uint64_t count, uint64_t index) {
    return index < count ? read_number(table, table->module.functions, list + 4 * index) : ABSENT;
}

bool go_function(GoTable *table, size_t index, GoFunction *function) {
    const GoModule *module = &table->module;
    if (index >= module->function_count)
        return false;
    uint64_t record = record_of(table, index), end = entry_of(table, index + 1);
    RecordHead head;
    RecordTail tail;
    if (!read_bytes(table, module->functions, record, &head, sizeof head) ||
        !read_bytes(table, module->functions, tail_of(table, record), &tail, sizeof tail) ||
        head.entry != entry_of(table, index) || end - head.entry > LARGEST_FUNCTION ||
        !head.frame_sizes)
        return false;
    uint64_t runs = tail_of(table, record) + sizeof tail, extras = runs + 4ULL * head.run_count;
    *function = (GoFunction){
        .index = index,
        .entry = module->text + head.entry,
        .end = module->text + end,
        .name = head.name,
        .frame_sizes = head.frame_sizes,
        .is_assembly = tail.flags & FLAG_ASSEMBLY,
        .is_outermost = tail.flags & FLAG_OUTERMOST,
        .switches_stack = tail.flags & FLAG_SWITCHES_STACK,
        .has_argument_map =
            read_listed(table, extras, tail.extra_count, EXTRA_ARGUMENT_MAP) != ABSENT,
        .role = tail.role,
        .paths = head.paths,
        .lines = head.lines,
        .unit = head.unit,
        .inlined_indexes = read_listed(table, runs, head.run_count, RUNS_OF_INLINING),
        .inlined_tree = read_listed(table, extras, tail.extra_count, EXTRA_INLINED_TREE)};
    return function->entry < function->end;
}

bool go_function_at(GoTable *table, uint64_t address, GoFunction *function) {
    uint64_t within = address - table->module.text;
    if (within >= table->module.code.size)
        return false;
    size_t low = 0, high = table->module.function_count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(entry_of(table, middle) <= within ? &low : &high) = middle;
    }
    return go_function(table, low, function) && function->entry <= address &&
           address < function->end;
}

// Roles are renumbered from release to release, but a wrapper's is always the last. The runtime is
// linked first, and has many wrappers.
static bool is_wrapper_role(GoTable *table, uint8_t role) {
    enum { FUNCTIONS_SEARCHED = 8192 };
    GoFunction function;
    if (role && !table->wrapper_role) {
        table->wrapper_role = 1;
        for (size_t i = 0; i < FUNCTIONS_SEARCHED; i++)
            if (go_function(table, i, &function) && function.role > table->wrapper_role)
                table->wrapper_role = function.role;
    }
    return role && role == table->wrapper_role;
}

bool go_function_is_wrapper(GoTable *table, const GoFunction *function) {
    return is_wrapper_role(table, function->role);
}

// ---- Runs: each is a change of value and a length, as numbers of seven bits to the byte

static bool read_varying(GoTable *table, uint64_t *position, uint32_t *number) {
    *number = 0;
    uint8_t byte = 0;
    for (int shift = 0; shift < 32 && read_byte(table, table->module.runs, (*position)++, &byte);
         shift += 7) {
        *number |= (uint32_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return true;
    }
    return false;
}

GoRun go_run_begin(const GoFunction *function, uint32_t values) {
    return (GoRun){function->entry, function->entry, -1, values, values, function->end};
}

bool go_run_next(GoTable *table, GoRun *run) {
    uint32_t change = 0, length = 0;
    uint64_t unit = arch_native()->instruction_alignment;
    bool is_first = run->position == run->first;
    if (!run->first || !read_varying(table, &run->position, &change) || (!change && !is_first) ||
        !read_varying(table, &run->position, &length) || !length ||
        length * unit > run->limit - run->end)
        return false;
    // The lowest bit is the sign.
    run->value = (int32_t)((uint32_t)run->value + (change & 1 ? ~(change >> 1) : change >> 1));
    run->start = run->end;
    run->end += length * unit;
    return true;
}

bool go_run_seek(GoTable *table, GoRun *run, uint64_t address) {
    while (address >= run->end)
        if (!go_run_next(table, run))
            return false;
    return true;
}

static int32_t value_at(GoTable *table, const GoFunction *function, uint32_t values,
                        uint64_t address) {
    GoRun run = go_run_begin(function, values);
    return go_run_seek(table, &run, address) ? run.value : -1;
}

uint64_t go_function_size(GoTable *table, const GoFunction *function) {
    GoRun run = go_run_begin(function, function->frame_sizes);
    go_run_seek(table, &run, function->end);
    return run.end - function->entry;
}

// ---- Source

static bool read_inlined(GoTable *table, const GoFunction *function, int32_t index,
                         GoInlinedCall *call, uint8_t *role) {
    typedef struct {
        uint8_t size, role, name; // the call's place follows the name
    } Layout;
    Layout layout = table->module.is_before_1_20 ? (Layout){20, 2, 12} : (Layout){16, 0, 4};
    FilePart extras = table->module.extras;
    uint64_t at = function->inlined_tree + (uint64_t)index * layout.size;
    *call = (GoInlinedCall){read_number(table, extras, at + layout.name),
                            function->entry + read_number(table, extras, at + layout.name + 4)};
    return function->inlined_tree != ABSENT && read_byte(table, extras, at + layout.role, role) &&
           call->address < function->end;
}

static SourcePlace place_at(GoTable *table, const GoFunction *function, uint64_t address,
                            uint32_t name, uint8_t role) {
    const GoModule *module = &table->module;
    SourcePlace place = {go_shown_name(table, name), .is_wrapper = is_wrapper_role(table, role)};
    int32_t path = value_at(table, function, function->paths, address);
    int32_t line = value_at(table, function, function->lines, address);
    if (path < 0 || line <= 0)
        return place;
    uint32_t offset = read_number(table, module->unit_paths, 4 * (function->unit + (uint64_t)path));
    place.source = keep_string(table, module->paths, offset, false);
    place.line = place.source ? (uint32_t)line : 0;
    return place;
}

SourcePlaces go_source(GoTable *table, uint64_t address, Arena *arena) {
    SourcePlaces places = {0};
    GoFunction function;
    if (!go_function_at(table, address, &function))
        return places;
    // A call comes after the one that it is within.
    for (int32_t inner = INT32_MAX;
         places.count < DEEPEST_INLINING &&
         places.count * (function.end - function.entry) < MAX_INLINED_BYTES;) {
        int32_t index = value_at(table, &function, function.inlined_indexes, address);
        GoInlinedCall call = {function.name, 0};
        uint8_t role = function.role;
        if (index >= inner || (index >= 0 && !read_inlined(table, &function, index, &call, &role)))
            break;
        vec_push(arena, &places, place_at(table, &function, address, call.name, role));
        if (!vec_last(&places).function)
            break;
        if (index < 0)
            return places;
        inner = index;
        address = call.address;
    }
    return (SourcePlaces){0};
}

void go_add_inlined_calls(GoTable *table, const GoFunction *function, Arena *arena,
                          GoInlinedCalls *calls) {
    int32_t last = -1;
    for (GoRun run = go_run_begin(function, function->inlined_indexes); go_run_next(table, &run);)
        last = run.value > last ? run.value : last;
    GoInlinedCall call;
    uint8_t role = 0;
    // Each takes an instruction at least.
    for (int32_t i = 0; i <= last && (uint64_t)i < function->end - function->entry &&
                        read_inlined(table, function, i, &call, &role);
         i++)
        vec_push(arena, calls, call);
}
