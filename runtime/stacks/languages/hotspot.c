// HotSpot: where its code is, and which methods a place in it stands for.
#include <string.h>

#include "base/text.h"
#include "runtime/stacks/languages/hotspot_tables.h"

// Formats that its tables do not describe were checked on these.
enum { OLDEST_RELEASE = 17, NEWEST_RELEASE = 25, FIRST_WITHOUT_ZERO_BYTES = 20 };
enum { LONGEST_NAME = 4096, DEEPEST_INLINING = 256, MAX_LINE_ENTRIES = 1 << 16 };

typedef struct {
    VmSymbols symbols;
    uint64_t release; // 0 until the rest is known
    HotSpotLayout layout;
    uint64_t heaps, interpreter; // static members, as linked
    uint64_t array_length, array_items, heap_code, heap_map, heap_bits, space_start, space_end,
        queue_buffer;
    uint64_t constants_flags, pool_source_file;
    // From 23 on, an nmethod's debug information is apart from its code.
    uint64_t debug_data, mutable_data, metadata, records, records_end, scopes;
    uint64_t record_size, record_offset, record_scope;
} HotSpot;

static void *describe(RuntimeFile *file) {
    HotSpot *vm = arena_new(file->arena, HotSpot);
    vm->symbols = vm_symbols_find(file);
    file->problem =
        arena_printf(file->arena, "useq knows Java %d to %d", OLDEST_RELEASE, NEWEST_RELEASE);
    return vm;
}

static HotSpotLayout read_layout(VmStructs *s) {
    return (HotSpotLayout){
        .block_header_size = (uint16_t)vm_struct(s, "HeapBlock"),
        .nmethod_size = (uint16_t)vm_struct(s, "nmethod"),
        .has_offsets = vm_struct_exists(s, "CodeBlob::_code_offset"),
        .blob_size = (uint16_t)vm_struct(s, "CodeBlob::_size"),
        .blob_header_size = (uint16_t)vm_struct(s, "CodeBlob::_header_size"),
        .blob_frame_words = (uint16_t)vm_struct(s, "CodeBlob::_frame_size"),
        .blob_code = (uint16_t)vm_struct(s, "CodeBlob::_code_offset CodeBlob::_code_begin"),
        .nmethod_method = (uint16_t)vm_struct(s, "nmethod::_method CompiledMethod::_method"),
        .nmethod_id = (uint16_t)vm_struct(s, "nmethod::_compile_id"),
        .nmethod_entry = (uint16_t)vm_struct(
            s, "nmethod::_verified_entry_offset nmethod::_verified_entry_point"),
        .nmethod_stubs = (uint16_t)vm_struct(s, "nmethod::_stub_offset"),
        .nmethod_original_pc = (uint16_t)vm_struct(s, "nmethod::_orig_pc_offset"),
        .nmethod_deopt_handlers =
            {(uint16_t)vm_struct(
                 s, "nmethod::_deopt_handler_offset CompiledMethod::_deopt_handler_begin"),
             (uint16_t)vm_struct(
                 s, "nmethod::_deopt_mh_handler_offset CompiledMethod::_deopt_mh_handler_begin")},
        .method_constants = (uint16_t)vm_struct(s, "Method::_constMethod"),
        .constants_pool = (uint16_t)vm_struct(s, "ConstMethod::_constants"),
        .constants_name = (uint16_t)vm_struct(s, "ConstMethod::_name_index"),
        .constants_code_size = (uint16_t)vm_struct(s, "ConstMethod::_code_size"),
        .constants_code = (uint16_t)vm_struct(s, "ConstMethod"),
        .pool_class = (uint16_t)vm_struct(s, "ConstantPool::_pool_holder"),
        .pool_entries = (uint16_t)vm_struct(s, "ConstantPool"),
        .class_name = (uint16_t)vm_struct(s, "Klass::_name"),
        .symbol_length = (uint16_t)vm_struct(s, "Symbol::_length"),
        .symbol_text = (uint16_t)vm_struct(s, "Symbol::_body"),
    };
}

static HotSpot read_structs(VmSymbols symbols, VmStructs *s) {
    bool is_apart = vm_struct_exists(s, "nmethod::_immutable_data");
    bool has_mutable_data = vm_struct_exists(s, "CodeBlob::_mutable_data");
    return (HotSpot){
        .symbols = symbols,
        .layout = read_layout(s),
        .heaps = vm_struct(s, "CodeCache::_heaps"),
        .interpreter = vm_struct(s, "AbstractInterpreter::_code"),
        .array_length = vm_struct(s, "GrowableArrayBase::_len"),
        .array_items = vm_struct(s, "GrowableArray<int>::_data"),
        .heap_code = vm_struct(s, "CodeHeap::_memory"),
        .heap_map = vm_struct(s, "CodeHeap::_segmap"),
        .heap_bits = vm_struct(s, "CodeHeap::_log2_segment_size"),
        .space_start = vm_struct(s, "VirtualSpace::_low_boundary"),
        .space_end = vm_struct(s, "VirtualSpace::_high_boundary"),
        .queue_buffer = vm_struct(s, "StubQueue::_stub_buffer"),
        .constants_flags = vm_struct(s, "ConstMethod::_flags ConstMethod::_flags._flags"),
        .pool_source_file = vm_struct(s, "ConstantPool::_source_file_name_index"),
        .debug_data = is_apart ? vm_struct(s, "nmethod::_immutable_data") : 0,
        .mutable_data = has_mutable_data ? vm_struct(s, "CodeBlob::_mutable_data") : 0,
        // Releases 23 and 24 keep these in yet another place, and fail here.
        .metadata = vm_struct(s, has_mutable_data ? "CodeBlob::_relocation_size"
                                 : is_apart       ? ""
                                                  : "nmethod::_metadata_offset"),
        .records = vm_struct(s, "nmethod::_scopes_pcs_offset"),
        .records_end = vm_struct(s, is_apart ? "nmethod::_scopes_data_offset"
                                             : "nmethod::_dependencies_offset"),
        .scopes = vm_struct(s, "nmethod::_scopes_data_offset CompiledMethod::_scopes_data_begin"),
        .record_size = vm_struct(s, "PcDesc"),
        .record_offset = vm_struct(s, "PcDesc::_pc_offset"),
        .record_scope = vm_struct(s, "PcDesc::_scope_decode_offset"),
    };
}

static Attachment learn_structs(HotSpot *vm, Memory *memory, uint64_t bias) {
    VmStructs structs = vm_structs_read(&vm->symbols, memory, bias);
    uint64_t version = vm_struct(&structs, "Abstract_VM_Version::_vm_major_version");
    bool has_started =
        memory_word(memory, vm_struct(&structs, "CodeCache::_low_bound") + bias) != 0;
    has_started &= !structs.lacks_one;
    uint64_t release = memory_number(memory, version + bias, 4);
    HotSpot found = read_structs(vm->symbols, &structs);
    arena_free(&structs.arena);
    if (!has_started)
        return NOT_STARTED;
    if (structs.lacks_one || release < OLDEST_RELEASE || release > NEWEST_RELEASE ||
        !found.record_size)
        return UNSUPPORTED;
    *vm = found;
    vm->release = release;
    return ATTACHED;
}

static Attachment attach(void *runtime, Memory *memory, uint64_t bias, SpaceLayout *space) {
    HotSpot *vm = runtime;
    Attachment status = vm->release ? ATTACHED : learn_structs(vm, memory, bias);
    if (status != ATTACHED)
        return status;
    HotSpotLayout layout = vm->layout;
    uint64_t queue = memory_word(memory, vm->interpreter + bias),
             heaps = memory_word(memory, vm->heaps + bias);
    layout.interpreter = memory_word(memory, queue + vm->queue_buffer);
    if (!layout.interpreter)
        return NOT_STARTED;
    uint64_t count = memory_number(memory, heaps + vm->array_length, 4);
    for (size_t i = 0; i < count && i < MAX_CODE_HEAPS; i++) {
        uint64_t heap = memory_word(memory, memory_word(memory, heaps + vm->array_items) + 8 * i);
        layout.heaps[i] = (CodeHeap){{memory_word(memory, heap + vm->heap_code + vm->space_start),
                                      memory_word(memory, heap + vm->heap_code + vm->space_end)},
                                     memory_word(memory, heap + vm->heap_map + vm->space_start)};
        layout.segment_bits = (uint16_t)memory_number(memory, heap + vm->heap_bits, 4);
    }
    *space = (SpaceLayout){LANGUAGE_HOTSPOT, .remapped = space->remapped, .hotspot = layout};
    return ATTACHED;
}

// ---- Names

// Up to five bytes, each worth 64 of the last, of which all but the last are high.
static uint32_t take_number(Naming *naming, uint64_t *at) {
    enum { MAX_BYTES = 5, HIGH_BYTES = 192 };
    unsigned lowest = ((const HotSpot *)naming->runtime)->release >= FIRST_WITHOUT_ZERO_BYTES;
    uint32_t sum = 0;
    for (unsigned i = 0; i < MAX_BYTES; i++) {
        unsigned byte = (unsigned)memory_number(naming->memory, (*at)++, 1);
        sum += (byte - lowest) << 6 * i;
        if (byte < HIGH_BYTES)
            break;
    }
    return sum;
}

static uint32_t take_signed(Naming *naming, uint64_t *at) {
    uint32_t number = take_number(naming, at);
    return number >> 1 ^ -(number & 1);
}

// The table follows the bytecodes: pairs of steps in the index and the line, most in one byte.
static uint32_t line_at(Naming *naming, uint64_t constants, uint32_t index) {
    enum { HAS_LINES = 1, LONG_PAIR = 0xff };
    const HotSpot *vm = naming->runtime;
    Memory *memory = naming->memory;
    if (!(memory_number(memory, constants + vm->constants_flags, 1) & HAS_LINES))
        return 0;
    uint64_t at = constants + vm->layout.constants_code +
                  memory_number(memory, constants + vm->layout.constants_code_size, 2);
    uint32_t start = 0, line = 0, best_start = 0, best_line = 0;
    memory->has_failed = false;
    for (unsigned pair, count = 0;
         count < MAX_LINE_ENTRIES && (pair = (unsigned)memory_number(memory, at++, 1)); count++) {
        start += pair == LONG_PAIR ? take_signed(naming, &at) : pair >> 3;
        line += pair == LONG_PAIR ? take_signed(naming, &at) : pair & 7;
        if (start <= index && start >= best_start) {
            best_start = start;
            best_line = line;
        }
    }
    return memory->has_failed ? 0 : best_line;
}

// Null unless it could be a name.
static char *read_symbol(Naming *naming, uint64_t place) {
    const HotSpotLayout *layout = &naming->layout->hotspot;
    uint64_t symbol = memory_word(naming->memory, place);
    uint64_t length = memory_number(naming->memory, symbol + layout->symbol_length, 2);
    char *text = memory_bytes(naming->memory, naming->arena, symbol + layout->symbol_text, length,
                              LONGEST_NAME);
    return text && length && strlen(text) == length ? text : NULL;
}

// A hidden class, such as a lambda's, has its address and perhaps a count after its name. They
// differ from run to run.
static void tidy_class_name(char *name) {
    char *address = strstr(name, "+0x"), *lambda = strstr(name, "$$Lambda$");
    if (address)
        *(lambda ? lambda + strlen("$$Lambda") : address) = '\0';
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '.';
}

// `constants` is the ConstMethod.
static bool add_method(Naming *naming, uint64_t constants, const uint32_t *index, Frames *frames) {
    const HotSpot *vm = naming->runtime;
    const HotSpotLayout *layout = &vm->layout;
    Memory *memory = naming->memory;
    uint64_t pool = memory_word(memory, constants + layout->constants_pool),
             entries = pool + layout->pool_entries;
    char *class_name =
        read_symbol(naming, memory_word(memory, pool + layout->pool_class) + layout->class_name);
    const char *name = read_symbol(
        naming, entries + 8 * memory_number(memory, constants + layout->constants_name, 2));
    if (!class_name || !name)
        return false;
    tidy_class_name(class_name);
    uint64_t source = memory_number(memory, pool + vm->pool_source_file, 2);
    vec_push(naming->arena, frames,
             (Frame){.function = arena_printf(naming->arena, "%s.%s", class_name, name),
                     .source = source ? read_symbol(naming, entries + 8 * source) : NULL,
                     .line = index ? line_at(naming, constants, *index) : 0});
    return true;
}

// The offset of the scope in the first record at or after `address`, or 0.
static uint64_t find_scope(Naming *naming, uint64_t blob, uint64_t data, uint64_t address) {
    const HotSpot *vm = naming->runtime;
    Memory *memory = naming->memory;
    uint64_t code = memory_word(memory, blob + vm->layout.blob_code);
    int64_t offset = (int64_t)(address - (vm->layout.has_offsets ? blob + (uint32_t)code : code));
    uint64_t first = data + memory_number(memory, blob + vm->records, 4);
    uint64_t count =
        (data + memory_number(memory, blob + vm->records_end, 4) - first) / vm->record_size;
    uint64_t low = 0;
    for (uint64_t high = count; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        if ((int32_t)memory_number(memory, first + middle * vm->record_size + vm->record_offset,
                                   4) < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low < count ? memory_number(memory, first + low * vm->record_size + vm->record_scope, 4)
                       : 0;
}

// A scope is its caller's offset, a method's number and a bytecode's index, which is one too high.
// False unless they lead to the method that was compiled.
static bool add_scopes(Naming *naming, const FrameNote *note, Frames *frames) {
    const HotSpot *vm = naming->runtime;
    Memory *memory = naming->memory;
    uint64_t blob = note->code,
             data = vm->debug_data ? memory_word(memory, blob + vm->debug_data) : blob;
    uint64_t scopes = vm->debug_data ? data + memory_number(memory, blob + vm->scopes, 4)
                                     : memory_word(memory, blob + vm->scopes);
    uint64_t methods = (vm->mutable_data ? memory_word(memory, blob + vm->mutable_data) : blob) +
                       memory_number(memory, blob + vm->metadata, 4);
    uint64_t constants = 0;
    for (uint64_t scope = find_scope(naming, blob, data, note->position); scope;) {
        uint64_t at = scopes + scope;
        scope = take_number(naming, &at);
        uint64_t method =
            memory_word(memory, methods + 8 * ((uint64_t)take_number(naming, &at) - 1));
        uint32_t index = take_number(naming, &at);
        index -= index > 0;
        constants = memory_word(memory, method + vm->layout.method_constants);
        if (frames->count == DEEPEST_INLINING || !add_method(naming, constants, &index, frames))
            return false;
        vec_last(frames).is_inlined = scope != 0;
    }
    // Code is freed and its place used again, and no other compilation has this id.
    memory_forget(memory);
    return constants == note->function &&
           memory_number(memory, blob + vm->layout.nmethod_id, 4) == note->check;
}

static void name_frames(Naming *naming, const FrameNote *note, Frames *frames) {
    if (note->code && add_scopes(naming, note, frames))
        return;
    frames->count = 0;
    add_method(naming, note->function, note->code ? NULL : &(uint32_t){(uint32_t)note->position},
               frames);
}

const Language hotspot_language = {
    "Java", {"libjvm.so"}, "gHotSpotVMStructs", describe, attach, name_frames, NULL,
};
