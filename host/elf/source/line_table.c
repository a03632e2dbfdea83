// libdw is not used here. It holds every row of a table, at over 100 bytes each, and sorts the rows
// of discarded code in among the others, which gives low addresses wrong lines. This keeps one row
// in many, and runs the table's program again from there.
#include "host/elf/source/line_table.h"

#include <limits.h>

#include "base/text.h"

enum { ROWS_PER_SPAN = 128, MAX_PATHS = 1 << 16 };

typedef struct {
    const char *name;
    uint64_t folder;
    const char *whole; // once asked for
} PathEntry;

typedef VEC(PathEntry) PathEntries;

typedef struct {
    ByteCursor rest; // of the program
    uint64_t address;
    FileAndLine place;
    bool ends_sequence;
} LineRow;

struct LineTable {
    Arena *arena;
    uint8_t instruction_size, line_range, first_special;
    int8_t line_base;
    ByteCursor operand_counts;
    PathEntries folders, files; // the first folder is where the compiler ran
    CodeSpans spans;            // each leads to its first row
    VEC(LineRow) rows;
};

typedef struct {
    ByteCursor rest;
    const DebugSections *sections;
    uint8_t offset_size;
} LineHeader;

static const char *read_text_field(LineHeader *header, uint64_t form) {
    if (form == DW_FORM_string)
        return cursor_string(&header->rest);
    ByteCursor strings = header->sections->of[form == DW_FORM_strp ? DEBUG_STR : DEBUG_LINE_STR];
    return (const char *)cursor_after(strings, cursor_number(&header->rest, header->offset_size))
        .at;
}

static uint64_t read_number_field(ByteCursor *rest, uint64_t form) {
    static const uint8_t sizes[] = {[DW_FORM_data1] = 1,
                                    [DW_FORM_data2] = 2,
                                    [DW_FORM_data4] = 4,
                                    [DW_FORM_data8] = 8,
                                    [DW_FORM_data16] = 16};
    if (form == DW_FORM_udata)
        return cursor_leb128(rest, false);
    if (form < COUNT_OF(sizes) && sizes[form])
        return cursor_number(rest, sizes[form]);
    cursor_take(rest, form == DW_FORM_block ? cursor_leb128(rest, false) : UINT64_MAX);
    return 0;
}

// From DWARF 5, a list begins by describing its fields.
static void read_described_paths(Arena *arena, LineHeader *header, PathEntries *paths) {
    struct {
        uint64_t meaning, form;
    } fields[UINT8_MAX];
    size_t field_count = cursor_number(&header->rest, 1);
    for (size_t i = 0; i < field_count; i++) {
        fields[i].meaning = cursor_leb128(&header->rest, false);
        fields[i].form = cursor_leb128(&header->rest, false);
    }
    uint64_t count = cursor_leb128(&header->rest, false);
    if (count > MAX_PATHS)
        header->rest = (ByteCursor){0};
    while (header->rest.at && paths->count < count) {
        PathEntry path = {0};
        for (size_t i = 0; i < field_count; i++) {
            uint64_t form = fields[i].form;
            bool is_text =
                form == DW_FORM_string || form == DW_FORM_strp || form == DW_FORM_line_strp;
            const char *text = is_text ? read_text_field(header, form) : NULL;
            uint64_t number = is_text ? 0 : read_number_field(&header->rest, form);
            if (fields[i].meaning == DW_LNCT_path)
                path.name = text;
            else if (fields[i].meaning == DW_LNCT_directory_index)
                path.folder = number;
        }
        vec_push(arena, paths, path);
    }
}

// Before DWARF 5, a list counts from 1 and ends in an empty name.
static void read_plain_paths(Arena *arena, ByteCursor *rest, bool are_files, PathEntries *paths) {
    for (const char *name; (name = cursor_string(rest)) && *name;) {
        vec_push(arena, paths,
                 (PathEntry){name, .folder = are_files ? cursor_leb128(rest, false) : 0});
        for (int date_and_size = 0; are_files && date_and_size < 2; date_and_size++)
            cursor_leb128(rest, false);
        if (paths->count > MAX_PATHS)
            *rest = (ByteCursor){0};
    }
}

// Returns the program.
static ByteCursor read_header(LineTable *table, Arena *arena, const DebugSections *sections,
                              uint64_t offset, const char *folder) {
    LineHeader header = {.sections = sections};
    ByteCursor section = cursor_after(sections->of[DEBUG_LINE], offset);
    ByteCursor program = cursor_take_table(&section, &header.offset_size), *rest = &header.rest;
    uint64_t version = cursor_number(&program, 2);
    cursor_take(&program, version >= 5 ? 2 : 0); // the sizes of an address and a segment
    *rest = cursor_take(&program, cursor_number(&program, header.offset_size));
    table->instruction_size = (uint8_t)cursor_number(rest, 1);
    uint64_t operations_per_instruction = version >= 4 ? cursor_number(rest, 1) : 1;
    cursor_take(rest, 1); // whether rows start as statements
    table->line_base = (int8_t)cursor_number(rest, 1);
    table->line_range = (uint8_t)cursor_number(rest, 1);
    table->first_special = (uint8_t)cursor_number(rest, 1);
    table->operand_counts = cursor_take(rest, table->first_special - 1ULL);
    if (version >= 5) {
        read_described_paths(arena, &header, &table->folders);
        read_described_paths(arena, &header, &table->files);
    } else {
        vec_push(arena, &table->folders, (PathEntry){.name = folder ? folder : ""});
        vec_push(arena, &table->files, (PathEntry){0});
        read_plain_paths(arena, rest, false, &table->folders);
        read_plain_paths(arena, rest, true, &table->files);
    }
    bool is_sound = rest->at && version >= 2 && version <= 5 && table->line_range &&
                    operations_per_instruction == 1;
    return is_sound ? program : (ByteCursor){0};
}

static LineRow start_of_sequence(ByteCursor rest) {
    return (LineRow){rest, .place = {1, 1}};
}

static void run_extended_step(LineRow *row) {
    ByteCursor step = cursor_take(&row->rest, cursor_leb128(&row->rest, false));
    uint64_t code = cursor_number(&step, 1);
    if (code == DW_LNE_set_address)
        row->address = cursor_number(&step, step.left <= sizeof row->address ? step.left : 0);
    row->ends_sequence = code == DW_LNE_end_sequence;
    if (!code)
        row->rest = (ByteCursor){0};
}

// True if the step makes a row.
static bool run_step(const LineTable *table, LineRow *row) {
    uint64_t code = cursor_number(&row->rest, 1), size = table->instruction_size;
    if (code >= table->first_special) {
        code -= table->first_special;
        row->address += code / table->line_range * size;
        row->place.line += (uint32_t)(table->line_base + (int)(code % table->line_range));
        return true;
    }
    switch (code) {
    case 0:
        run_extended_step(row);
        return row->ends_sequence;
    case DW_LNS_copy:
        return true;
    case DW_LNS_advance_pc:
        row->address += cursor_leb128(&row->rest, false) * size;
        break;
    case DW_LNS_const_add_pc:
        row->address += (uint64_t)(UINT8_MAX - table->first_special) / table->line_range * size;
        break;
    case DW_LNS_fixed_advance_pc:
        row->address += cursor_number(&row->rest, 2);
        break;
    case DW_LNS_advance_line:
        row->place.line += (uint32_t)cursor_leb128(&row->rest, true);
        break;
    case DW_LNS_set_file:
        row->place.file = (uint32_t)cursor_leb128(&row->rest, false);
        break;
    default:
        for (uint64_t left = cursor_number_at(table->operand_counts, code - 1, 1); left; left--)
            cursor_leb128(&row->rest, false);
    }
    return false;
}

static bool next_row(const LineTable *table, LineRow *row) {
    if (row->ends_sequence)
        *row = start_of_sequence(row->rest);
    while (row->rest.left)
        if (run_step(table, row))
            return true;
    return false;
}

// `row` is the sequence's first, and is left at its last.
static void index_sequence(LineTable *table, const SpanLimits *limits, LineRow *row) {
    bool is_kept = row->address && row->address >= limits->code_start;
    while (!row->ends_sequence) {
        LineRow first = *row;
        for (size_t i = 0; i < ROWS_PER_SPAN && !row->ends_sequence; i++)
            if (!next_row(table, row))
                return;
        if (!is_kept || row->address <= first.address)
            continue;
        if (!spans_add(limits, &table->spans,
                       (CodeSpan){first.address, row->address, table->rows.count}))
            return;
        vec_push(limits->arena, &table->rows, first);
    }
}

LineTable *line_table_read(Arena *arena, const SpanLimits *limits, const DebugSections *sections,
                           uint64_t offset, const char *folder) {
    LineTable *table = arena_make(arena, LineTable, .arena = arena);
    LineRow row = start_of_sequence(read_header(table, limits->arena, sections, offset, folder));
    if (!row.rest.at)
        return NULL;
    while (effort_goes_on(limits->effort) && next_row(table, &row))
        index_sequence(table, limits, &row);
    spans_sort(&table->spans);
    vec_move_to(arena, &table->spans);
    vec_move_to(arena, &table->rows);
    vec_move_to(arena, &table->folders);
    vec_move_to(arena, &table->files);
    return table;
}

FileAndLine line_table_find(const LineTable *table, uint64_t address) {
    const CodeSpan *span = spans_find(&table->spans, address);
    FileAndLine place = {0};
    if (!span)
        return place;
    LineRow row = table->rows.items[span->where];
    do
        place = row.place;
    while (next_row(table, &row) && !row.ends_sequence && row.address <= address);
    return place;
}

// One header is reached by many routes, and should have one name.
static void follow_path(Text *path, const char *route) {
    const char *end = route + strnlen(route, PATH_MAX);
    if (*route == '/') {
        path->length = 0;
        text_add_char(path, '/');
    }
    for (size_t length = 0; route < end; route += length + 1) {
        const char *slash = memchr(route, '/', (size_t)(end - route));
        length = (size_t)((slash ? slash : end) - route);
        const char *whole = text_string(path), *last = basename(whole);
        if (length == 2 && !memcmp(route, "..", 2) && *last && !equal(last, "..")) {
            path->length = (size_t)(last - whole) - (last - whole > 1);
            text_add(path, ""); // ends it there
        } else if (length > 1 || (length && *route != '.')) {
            text_add(path, *last ? "/" : "");
            text_append(path, route, length);
        }
    }
}

const char *line_table_path(LineTable *table, uint32_t number) {
    PathEntry *file = number < table->files.count ? &table->files.items[number] : NULL;
    if (!file || file->whole || file->folder >= table->folders.count)
        return file ? file->whole : NULL;
    const char *routes[] = {file->folder ? table->folders.items[0].name : "",
                            table->folders.items[file->folder].name, file->name};
    if (!routes[0] || !routes[1] || !routes[2])
        return NULL;
    Text path = {0};
    for (size_t i = 0; i < COUNT_OF(routes); i++)
        follow_path(&path, routes[i]);
    return file->whole = text_finish(&path, table->arena);
}
