// CPython. From 3.13 the interpreter lists the offsets that a profiler needs; those of older
// releases are from their headers, and no longer change.
#include <string.h>
#include <utf8proc.h>

#include "base/text.h"
#include "runtime/stacks/languages/language.h"

enum { OLDEST_MINOR = 9, LONGEST_NAME = 4096, LARGEST_LINE_TABLE = 1 << 20 };

typedef struct {
    unsigned minor;
    PythonLayout layout; // with addresses as linked
    CodeRange loops[2];
    uint16_t string_state, string_state_shift, bytes_text;
} Python;

#define OBJECTS .object_type = 8, .string_length = 16, .bytes_length = 16
#define FRAME_OBJECTS                                                                              \
    OBJECTS, .interpreters = 32, .first_thread = 8, .next_thread = 8, .thread_id = 176,            \
        .thread_frame = 24, .frame_previous = 24, .frame_code = 32, .code_name = 112,              \
        .code_file = 104, .code_first_line = 40, .code_lines = 120, .string_ascii = 48
#define CFRAMES                                                                                    \
    OBJECTS, .interpreters = 40, .next_thread = 8, .thread_cframe = 56, .frame_position = 56,      \
        .code_name = 128, .code_file = 112, .code_lines = 136

// From 3.9 on. Before 3.11 a code object does not know the class that it is in.
static const PythonLayout fixed_layouts[] = {
    {FRAME_OBJECTS, .frame_position = 104},
    {FRAME_OBJECTS, .frame_position = 96, .thread_cframe = 48, .cframe_previous = 8},
    {CFRAMES, .first_thread = 16, .thread_id = 152, .cframe_frame = 8, .cframe_previous = 16,
     .frame_previous = 48, .frame_code = 32, .frame_is_entry = 68, .code_first_line = 72,
     .code_instructions = 184, .string_ascii = 48},
    {CFRAMES, .first_thread = 72, .thread_id = 136, .frame_previous = 8, .frame_owner = 70,
     .code_first_line = 68, .code_instructions = 192, .string_ascii = 40},
};

// Where each part of _Py_DebugOffsets starts, from 3.13 on. A part opens with its struct's size.
typedef struct {
    uint16_t thread, thread_id, frame, code, object, bytes, string;
} DebugParts;

static const DebugParts debug_parts[] = {
    {152, 192, 224, 272, 352, 512, 536},
    {176, 216, 248, 312, 400, 592, 616},
    {176, 240, 312, 376, 464, 688, 712},
};

static uint32_t debug_offset(RuntimeFile *file, unsigned part, unsigned index) {
    return (uint32_t)memory_word(&file->memory,
                                 runtime_symbol(file, "_PyRuntime") + part + 8 * index);
}

static void read_debug_offsets(RuntimeFile *file, Python *python, DebugParts at) {
    enum { HEADER = 0, RUNTIME = 24, INTERPRETER = 48 };
    python->layout = (PythonLayout){
        .interpreters = debug_offset(file, RUNTIME, 2),
        .next_interpreter = debug_offset(file, INTERPRETER, 2),
        .first_thread = debug_offset(file, INTERPRETER, 3),
        .next_thread = (uint16_t)debug_offset(file, at.thread, 2),
        .thread_frame = (uint16_t)debug_offset(file, at.thread, 4),
        .thread_id = (uint16_t)debug_offset(file, at.thread_id, 0),
        .frame_previous = (uint16_t)debug_offset(file, at.frame, 1),
        .frame_code = (uint16_t)debug_offset(file, at.frame, 2),
        .frame_position = (uint16_t)debug_offset(file, at.frame, 3),
        .frame_owner = (uint16_t)debug_offset(file, at.frame, 5),
        .code_file = (uint16_t)debug_offset(file, at.code, 1),
        .code_name = (uint16_t)debug_offset(file, at.code, 3),
        .code_lines = (uint16_t)debug_offset(file, at.code, 4),
        .code_first_line = (uint16_t)debug_offset(file, at.code, 5),
        .code_instructions = (uint16_t)debug_offset(file, at.code, 9),
        .object_type = (uint16_t)debug_offset(file, at.object, 1),
        .bytes_length = (uint16_t)debug_offset(file, at.bytes, 1),
        .string_length = (uint16_t)debug_offset(file, at.string, 2),
        .string_ascii = (uint16_t)debug_offset(file, at.string, 3),
    };
    python->bytes_text = (uint16_t)debug_offset(file, at.bytes, 2);
    python->string_state = (uint16_t)debug_offset(file, at.string, 1);
    bool is_free_threaded = debug_offset(file, HEADER, 2);
    if (is_free_threaded && python->minor > 13) {
        python->string_state_shift = 8; // the first bit-field of the state is a whole byte
        python->layout.frame_copy = (uint16_t)debug_offset(file, at.frame, 7);
        python->layout.code_copies = (uint16_t)debug_offset(file, at.code, 10);
    }
}

// Older releases are told apart by the functions that they added.
static unsigned minor_version(RuntimeFile *file) {
    if (runtime_symbol(file, "Py_Version"))
        return (unsigned)memory_number(&file->memory, runtime_symbol(file, "Py_Version") + 2, 1);
    return runtime_symbol(file, "PyGC_Enable") ? 10 : runtime_symbol(file, "PyCMethod_New") ? 9 : 0;
}

static void *describe(RuntimeFile *file) {
    Python *python = arena_new(file->arena, Python);
    *python = (Python){minor_version(file), .string_state = 32, .string_state_shift = 2,
                       .bytes_text = 32};
    size_t index = python->minor - OLDEST_MINOR;
    if (index < COUNT_OF(fixed_layouts)) {
        python->layout = fixed_layouts[index];
    } else if (index - COUNT_OF(fixed_layouts) < COUNT_OF(debug_parts)) {
        read_debug_offsets(file, python, debug_parts[index - COUNT_OF(fixed_layouts)]);
    } else {
        file->problem =
            arena_printf(file->arena, "useq knows Python 3.%d to 3.%zu", OLDEST_MINOR,
                         OLDEST_MINOR + COUNT_OF(fixed_layouts) + COUNT_OF(debug_parts) - 1);
        return NULL;
    }
    python->layout.interpreters += runtime_symbol(file, "_PyRuntime");
    python->layout.code_type = runtime_symbol(file, "PyCode_Type");
    static const char *const loops[] = {"_PyEval_EvalFrameDefault",
                                        "_PyEval_EvalFrameDefault.cold"};
    for (size_t i = 0; i < COUNT_OF(loops); i++) {
        const ElfSymbol *loop = table_get(&file->symbols, loops[i]);
        if (loop)
            python->loops[i] = (CodeRange){loop->address, loop->address + loop->size};
    }
    return python;
}

static Attachment attach(void *runtime, Memory *memory, uint64_t bias, SpaceLayout *layout) {
    (void)memory;
    const Python *python = runtime;
    layout->language = LANGUAGE_PYTHON;
    layout->python = python->layout;
    layout->python.interpreters += bias;
    layout->python.code_type += bias;
    for (size_t i = 0; i < COUNT_OF(python->loops); i++)
        layout->loops[i] = (CodeRange){python->loops[i].start + bias, python->loops[i].end + bias};
    return ATTACHED;
}

// ---- Names

// As UTF-8, or null.
static const char *read_string(Naming *naming, uint64_t string) {
    enum { IS_COMPACT = 8, IS_ASCII = 16, WIDTH = 7 };
    const Python *python = naming->runtime;
    Memory *memory = naming->memory;
    uint64_t state =
        memory_number(memory, string + python->string_state, 2) >> python->string_state_shift;
    uint64_t length = memory_word(memory, string + python->layout.string_length),
             width = state & WIDTH;
    if (!(state & IS_COMPACT) || length > LONGEST_NAME || (width != 1 && width != 2 && width != 4))
        return NULL;
    // Any other string also has room for its UTF-8 form, and before 3.12 for a wide one.
    uint64_t at = string + python->layout.string_ascii +
                  (state & IS_ASCII     ? 0
                   : python->minor < 12 ? 24
                                        : 16);
    char *text = arena_alloc(naming->arena, length * 4 + 1), *end = text;
    memory->has_failed = false;
    for (uint64_t i = 0; i < length; i++) {
        uint64_t character = memory_number(memory, at + i * width, width);
        // A byte of a path that is not UTF-8 is kept as a lone surrogate.
        if (character >> 7 == 0xdc80 >> 7)
            *end++ = (char)character;
        else
            end += utf8proc_encode_char((utf8proc_int32_t)character, (utf8proc_uint8_t *)end);
    }
    return memory->has_failed ? NULL : text;
}

static const char *after_library_folder(const char *path) {
    const char *rest = NULL;
    for (const char *folder = path, *end; (end = strchr(folder, '/')); folder = end + 1)
        if (starts_with(folder, "site-packages/") || starts_with(folder, "dist-packages/") ||
            (starts_with(folder, "python3.") && folder > path + 4 &&
             (starts_with(folder - 5, "/lib/") || starts_with(folder - 4, "b64/"))))
            rest = end + 1;
    return rest;
}

// Python looks for modules in these two folders. Null for a path in neither.
static const char *after_script_folder(const Naming *naming, const char *path) {
    size_t longest = 0;
    for (size_t i = 0; i < 2 && naming->folders[i]; i++) {
        size_t length = strlen(naming->folders[i]);
        if (length > longest && starts_with(path, naming->folders[i]) && path[length] == '/')
            longest = length;
    }
    return longest ? path + longest + 1 : NULL;
}

// The part of a path by which the module is imported, which is the same wherever it is installed.
static const char *import_path(Naming *naming, const char *path) {
    const char *rest = after_library_folder(path), *slash = strrchr(path, '/');
    if (rest || !slash)
        return rest ? rest : path;
    const char *last_slash = slash;
    while (slash > path &&
           naming->has_file(naming->context, arena_printf(naming->arena, "%.*s/__init__.py",
                                                          (int)(slash - path), path))) {
        const char *outer = memrchr(path, '/', (size_t)(slash - path));
        if (!outer)
            return path;
        slash = outer;
    }
    // A package need have no __init__.py, and a container's files go when it does.
    rest = slash == last_slash ? after_script_folder(naming, path) : NULL;
    return rest ? rest : slash + 1;
}

static const char *short_path(Naming *naming, const char *path) {
    const char *known = table_get(naming->cache, path);
    if (!known) {
        path = arena_strdup(naming->lasting, path);
        table_set(naming->lasting, naming->cache, path, known = import_path(naming, path));
    }
    return known;
}

// ---- Lines. Each function takes an offset in bytes, and gives 0 where there is no line.

typedef struct {
    const uint8_t *at, *end;
    int64_t line;
} LineTable;

// Pairs of steps, in the offset and then in the line. In 3.9 the offset's comes before the line
// takes effect, and in 3.10 after.
static int64_t line_from_pairs(LineTable table, int64_t offset, bool line_comes_first) {
    for (; table.end - table.at >= 2; table.at += 2) {
        int8_t step = (int8_t)table.at[1];
        bool has_line = !line_comes_first || step != INT8_MIN;
        offset -= table.at[0];
        if (offset < 0)
            return !has_line ? 0 : table.line + (line_comes_first ? step : 0);
        table.line += has_line ? step : 0;
    }
    return line_comes_first ? 0 : table.line;
}

static int64_t take_signed(LineTable *table) {
    enum { MORE = 64, BITS = 6 };
    uint64_t value = 0;
    for (unsigned shift = 0; table->at < table->end && shift < 32; shift += BITS) {
        value |= (uint64_t)(*table->at % MORE) << shift;
        if (!(*table->at++ & MORE))
            break;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

// From 3.11. Only an entry's first byte has the top bit, beside its form and its length.
static int64_t line_from_locations(LineTable table, int64_t offset) {
    enum { SAME_LINE = 10, NO_COLUMNS = 13, NO_LOCATION = 15, FIRST_BYTE = 0x80 };
    while (table.at < table.end) {
        unsigned first = *table.at++, form = first >> 3 & 15;
        if (!(first & FIRST_BYTE))
            continue;
        if (form >= SAME_LINE && form != NO_LOCATION)
            table.line += form < NO_COLUMNS ? form - SAME_LINE : take_signed(&table);
        offset -= 2 * ((first & 7) + 1);
        if (offset < 0)
            return form == NO_LOCATION ? 0 : table.line;
    }
    return 0;
}

static uint32_t line_at(Naming *naming, uint64_t code, int32_t position) {
    const Python *python = naming->runtime;
    Memory *memory = naming->memory;
    uint64_t lines = memory_word(memory, code + python->layout.code_lines);
    uint64_t size = memory_word(memory, lines + python->layout.bytes_length);
    const uint8_t *bytes = (uint8_t *)memory_bytes(
        memory, naming->arena, lines + python->bytes_text, size, LARGEST_LINE_TABLE);
    if (!bytes)
        return 0;
    LineTable table = {bytes, bytes + size,
                       (int64_t)memory_number(memory, code + python->layout.code_first_line, 4)};
    int64_t line = position < 0          ? table.line
                   : python->minor == 9  ? line_from_pairs(table, position, false)
                   : python->minor == 10 ? line_from_pairs(table, 2 * (int64_t)position, true)
                                         : line_from_locations(table, position);
    return line > 0 ? (uint32_t)line : 0;
}

static void name_frames(Naming *naming, const FrameNote *note, Frames *frames) {
    const PythonLayout *layout = &naming->layout->python;
    uint64_t code = note->function;
    const char *name = read_string(naming, memory_word(naming->memory, code + layout->code_name));
    const char *path = read_string(naming, memory_word(naming->memory, code + layout->code_file));
    if (!name || !path)
        return;
    bool is_installed = after_library_folder(path);
    path = short_path(naming, path);
    vec_push(naming->arena, frames,
             (Frame){.function = arena_printf(naming->arena, "%s (%s)", name, path),
                     .is_installed = is_installed,
                     .source = path,
                     .line = line_at(naming, code, (int32_t)note->position)});
}

static bool is_dispatch(const char *function) {
    static const char *const patterns[] = {"*PyEval_Eval*",
                                           "_PyEval_Vector*",
                                           "_PyEval_Frame*",
                                           "_PyEvalFrame*",
                                           "_PyFrame_*",
                                           "_TAIL_CALL_*",
                                           "*ectorcall*",
                                           "*ectorCall*",
                                           "*PyObject_*Call*",
                                           "_Py*Call*StackRef*",
                                           "cfunction_*call*",
                                           "call_function*",
                                           "do_call_core*",
                                           "function_code_fastcall*",
                                           "slot_tp_*",
                                           "type_call*",
                                           "gen_send_ex*",
                                           "gen_iternext*",
                                           "*@plt"};
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (wildcard_match(patterns[i], function))
            return true;
    return false;
}

const Language python_language = {
    "Python",    {"python*", "libpython*"}, "_PyRuntime", describe, attach, name_frames,
    is_dispatch, .script_ending = ".py",
};
