// V8, as Node builds it. Its v8dbg_ symbols give most offsets, and the rest depend on the release.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "runtime/stacks/languages/v8_objects.h"
#include "runtime/stacks/languages/v8_text.h"

enum { MAX_SHORT_PATHS = 1 << 16, DEEPEST_PACKAGE = 32 };

typedef struct {
    unsigned major, minor, node;
    V8Layout layout;
} Release;

#define FROM_NODE_22                                                                               \
    .bytecode_positions = 24, .code_data = 8, .code_positions = 16, .shared_data = 8

static const Release releases[] = {
    {11,
     3,
     20,
     {.bytecode_positions = 32,
      .code_start = 40,
      .code_flags = 48,
      .code_size = 56,
      .debug_script = 24,
      .entry_check_bytes = 14,
      .maglev_table_extra = 8}},
    {12, 4, 22, {FROM_NODE_22, .entry_check_bytes = 14, .maglev_table_extra = 8}},
    {13, 6, 24, {FROM_NODE_22, .safepoint_count = 4, .maglev_table_extra = 4}},
};

typedef struct {
    RuntimeFile *file;
    bool lacks_one;
} Constants;

// The value of the first of those symbols that there is, or else `otherwise` unless that is 0.
static int32_t constant_or(Constants *constants, const char *names, int32_t otherwise) {
    for (const char *name = names; *name; name += strspn(name, " ")) {
        char symbol[128];
        int length = (int)strcspn(name, " ");
        snprintf(symbol, sizeof symbol, "v8dbg_%.*s", length, name);
        uint64_t address = runtime_symbol(constants->file, symbol);
        if (address)
            return (int32_t)memory_number(&constants->file->memory, address, 4);
        name += length;
    }
    constants->lacks_one |= !otherwise;
    return otherwise;
}

static uint16_t constant(Constants *constants, const char *names) {
    return (uint16_t)abs(constant_or(constants, names, 0) % UINT16_MAX);
}

static V8Layout read_layout(Constants *c, V8Layout known) {
#define OR_KNOWN(member, names) .member = (uint16_t)constant_or(c, names, known.member)
    enum { STREAM_CODE = 8, SCOPE_ITEMS = 8 };
    uint16_t line_ends = constant(c, "class_Script__line_ends__Object");
    uint16_t script_name = constant(c, "class_Script__name__Object");
    bool is_wrapped =
        runtime_symbol(c->file, "v8dbg_DeoptimizationDataWrappedSharedFunctionInfoIndex");
    return (V8Layout){
        .frame_context = constant(c, "off_fp_context"),
        .frame_closure = constant(c, "off_fp_function"),
        .frame_bytecode = constant(c, "off_fp_bytecode_array"),
        .frame_offset = constant(c, "off_fp_bytecode_offset"),
        .wasm_marker = (uint16_t)(2 * constant_or(c, "frametype_WasmFrame", INT16_MAX)),
        .map_type = constant(c, "class_Map__instance_type__uint16_t"),
        .first_closure_type = constant(c, "FirstJSFunctionType type_JSFunction__JS_FUNCTION_TYPE"),
        .shared_type = constant(c, "type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE"),
        .scope_type = constant(c, "type_ScopeInfo__SCOPE_INFO_TYPE"),
        .script_type = constant(c, "type_Script__SCRIPT_TYPE"),
        .debug_type = constant(c, "type_DebugInfo__DEBUG_INFO_TYPE"),
        .debug_script = known.debug_script,
        .closure_function = constant(c, "class_JSFunction__shared__SharedFunctionInfo"),
        OR_KNOWN(shared_data, "class_SharedFunctionInfo__function_data__Object"),
        .shared_name =
            constant(c, "class_SharedFunctionInfo__name_or_scope_info__Object "
                        "class_SharedFunctionInfo__name_or_scope_info__Tagged_Object_ "
                        "class_SharedFunctionInfo__name_or_scope_info__Tagged_NameOrScopeInfoT_"),
        .shared_script = constant(c, "class_SharedFunctionInfo__script_or_debug_info__HeapObject "
                                     "class_SharedFunctionInfo__script__Tagged_HeapObject_"),
        .scope_count = (uint16_t)(SCOPE_ITEMS + 8 * constant(c, "scopeinfo_idx_ncontextlocals")),
        .scope_variables = (uint16_t)(SCOPE_ITEMS + 8 * constant(c, "scopeinfo_idx_first_vars")),
        .script_source = constant(c, "class_Script__source__Object"),
        .script_name = script_name,
        .script_first_line = (uint16_t)(script_name + 8),
        .script_number = (uint16_t)(line_ends + 8),
        .bytecode_start = constant(c, "class_BytecodeArray__data__uintptr_t"),
        .bytecode_positions = known.bytecode_positions,
        .bytes_type = constant(c, "type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE "
                                  "type_ByteArray__BYTE_ARRAY_TYPE"),
        .interpreter_bytecode = 8,
        .code_before_start =
            (uint16_t)(constant(c, "class_InstructionStream__instruction_start__uintptr_t") -
                       STREAM_CODE),
        .code_type = constant(c, "type_Code__CODE_TYPE"),
        OR_KNOWN(code_start, "class_Code__instruction_start__Address"),
        OR_KNOWN(code_flags, "class_Code__flags__uint32_t"),
        OR_KNOWN(code_size, "class_Code__instruction_size__int"),
        OR_KNOWN(code_data, "class_Code__deoptimization_data__FixedArray"),
        OR_KNOWN(code_positions, "class_Code__source_position_table__ByteArray"),
        .kind_mask = constant(c, "CodeKindFieldMask"),
        .baseline_kind = constant(c, "CodeKindBaseline"),
        .entry_check_bytes = known.entry_check_bytes,
        .safepoint_count = known.safepoint_count,
        .maglev_table_extra = known.maglev_table_extra,
        .data_function = constant(c, "DeoptimizationDataSharedFunctionInfoIndex "
                                     "DeoptimizationDataWrappedSharedFunctionInfoIndex"),
        .data_literals = constant(c, "DeoptimizationDataLiteralArrayIndex"),
        .data_calls = constant(c, "DeoptimizationDataInliningPositionsIndex"),
        .wrapped_function =
            is_wrapped
                ? constant(
                      c, "class_SharedFunctionInfoWrapper__shared_info__Tagged_SharedFunctionInfo_")
                : 0,
    };
#undef OR_KNOWN
}

static const Release *find_release(RuntimeFile *file) {
    uint64_t major = runtime_symbol(file, "_ZN2v88internal7Version6major_E");
    uint64_t minor = runtime_symbol(file, "_ZN2v88internal7Version6minor_E");
    for (size_t i = 0; i < COUNT_OF(releases); i++)
        if (memory_number(&file->memory, major, 4) == releases[i].major &&
            memory_number(&file->memory, minor, 4) == releases[i].minor)
            return &releases[i];
    return NULL;
}

static void *describe(RuntimeFile *file) {
    enum { WIDTHS = 3 };
    const Release *release = find_release(file);
    if (!release) {
        Strings known = {0};
        for (size_t i = 0; i < COUNT_OF(releases); i++)
            vec_push(file->arena, &known, arena_printf(file->arena, "%u", releases[i].node));
        file->problem = arena_printf(file->arena, "useq knows Node %s",
                                     list_in_words(file->arena, &known, "and"));
        return NULL;
    }
    Constants constants = {.file = file};
    V8Layout *layout = arena_new(file->arena, V8Layout);
    *layout = read_layout(&constants, release->layout);
    const ElfSymbol *sizes =
        table_get(&file->symbols, "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE");
    if (sizes) {
        layout->bytecode_sizes = sizes->address;
        layout->bytecode_count = (uint16_t)(sizes->size / WIDTHS);
    }
    if (constant(&constants, "TaggedSize") != 8 ||
        constant(&constants, "SmiShiftSize") + 1 != V8_SMALL_SHIFT)
        file->problem = "it was built with compressed pointers";
    else if (constants.lacks_one)
        file->problem = "it lacks some of the v8dbg_ symbols";
    return file->problem ? NULL : layout;
}

static Attachment attach(void *runtime, Memory *memory, uint64_t bias, SpaceLayout *space) {
    (void)memory;
    *space = (SpaceLayout){LANGUAGE_V8, .remapped = space->remapped, .v8 = *(V8Layout *)runtime};
    space->v8.bytecode_sizes += bias;
    return ATTACHED;
}

// ---- Names

// A module's name is a URL.
static char *path_of_url(char *url) {
    char *path = url + strlen("file://"), *end = path;
    for (const char *at = path; *at; at++) {
        char digits[3] = {0}, *after = digits;
        long byte = *at == '%' ? strtol(strncpy(digits, at + 1, 2), &after, 16) : 0;
        bool is_escape = byte > 0 && after == digits + 2;
        *end++ = (char)(is_escape ? byte : *at);
        at += is_escape ? 2 : 0;
    }
    *end = '\0';
    return path;
}

// The part of a path that is the same wherever its package is installed.
static const char *path_in_package(Naming *naming, const char *path) {
    const char *rest = NULL, *slash = strrchr(path, '/');
    for (const char *at = path; (at = strstr(at, "/node_modules/")); at++)
        rest = at + strlen("/node_modules/");
    if (rest || *path != '/')
        return rest ? rest : path;
    const char *end = slash;
    for (int i = 0; i < DEEPEST_PACKAGE && end > path; i++) {
        if (naming->has_file(naming->context, arena_printf(naming->arena, "%.*s/package.json",
                                                           (int)(end - path), path)))
            return end + 1;
        end = memrchr(path, '/', (size_t)(end - path));
    }
    return slash + 1;
}

// Null if it cannot be read.
static const char *script_path(Naming *naming, uint64_t script) {
    uint64_t name = memory_word(naming->memory, script - 1 + naming->layout->v8.script_name);
    uint64_t type = v8_type_of(naming, name);
    char *path = type < V8_FIRST_NON_STRING ? v8_string(naming, name) : NULL;
    if (!path || !*path)
        return path || (type >= V8_FIRST_NON_STRING && type != UINT64_MAX) ? "eval" : NULL;
    path = starts_with(path, "file:///") ? path_of_url(path) : path;
    const char *known = table_get(naming->cache, path);
    if (known || naming->cache->count >= MAX_SHORT_PATHS)
        return known ? known : path_in_package(naming, path);
    path = arena_strdup(naming->lasting, path);
    table_set(naming->lasting, naming->cache, path, known = path_in_package(naming, path));
    return known;
}

static void name_frames(Naming *naming, const FrameNote *note, Frames *frames) {
    if (!note->function)
        return;
    const char *name = note->code ? v8_string(naming, note->code) : "<anonymous>";
    const char *path = note->check ? script_path(naming, note->check) : "native";
    if (name && path)
        vec_push(naming->arena, frames,
                 (Frame){.function = arena_printf(naming->arena, "%s (%s)", name, path),
                         .is_inlined = note->has_more,
                         .is_interpreter = !note->check,
                         .source = note->check ? path : NULL,
                         .line = note->check && note->position
                                     ? v8_line(naming, note->check, (uint32_t)note->position - 1)
                                     : 0});
}

// Node's own functions and its libraries' are in the same file, and each worker may map the
// builtins anew, so no range of addresses would do.
static bool is_own(const char *function) {
    return starts_with(function, "Builtins_") || starts_with(function, "v8::internal::");
}

static bool is_dispatch(const char *function) {
    static const char *const patterns[] = {
        "Builtins_*Handler",      "Builtins_Interpreter*", "Builtins_Baseline*",
        "Builtins_CEntry*",       "Builtins_Call*",        "Builtins_Construct*",
        "Builtins_JS*Construct*", "Builtins_Adaptor*",     "Builtins_JS*Entry*"};
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (wildcard_match(patterns[i], function))
            return true;
    return false;
}

const Language v8_language = {
    "JavaScript", {"node", "libnode.so*"}, "v8dbg_off_fp_function", describe, attach, name_frames,
    is_dispatch,  .is_own = is_own,
};
