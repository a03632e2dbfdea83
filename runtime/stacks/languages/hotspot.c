// HotSpot: where its code is, and which methods a place in it stands for.
#include <string.h>

#include "base/text.h"
#include "runtime/stacks/languages/hotspot_numbers.h"
#include "runtime/stacks/languages/hotspot_tables.h"

// Formats that its tables do not describe were checked on these.
enum { OLDEST_RELEASE = 17, NEWEST_RELEASE = 25, FIRST_WITHOUT_ZERO_BYTES = 20 };
enum { LONGEST_NAME = 4096, MAX_LINE_ENTRIES = 1 << 16 };

typedef struct {
    VmSymbols symbols;
    uint64_t release; // 0 until the rest is known
    HotSpotLayout layout;
    uint64_t heaps, interpreter; // static members, as linked
    uint64_t array_length, array_items, heap_code, heap_map, heap_bits, space_start, space_end,
        queue_buffer;
    uint64_t constants_flags;
} HotSpot;

static void *describe(RuntimeFile *file) {
    HotSpot *vm = arena_new(file->arena, HotSpot);
    vm->symbols = vm_symbols_find(file);
    file->problem =
        arena_printf(file->arena, "useq knows Java %d to %d", OLDEST_RELEASE, NEWEST_RELEASE);
    return vm;
}

static HotSpotLayout read_layout(VmStructs *s) {
    bool is_apart = vm_struct_exists(s, "nmethod::_immutable_data");
    bool has_mutable_data = vm_struct_exists(s, "CodeBlob::_mutable_data");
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
        .pool_source_file = (uint16_t)vm_struct(s, "ConstantPool::_source_file_name_index"),
        .debug_data = is_apart ? (uint16_t)vm_struct(s, "nmethod::_immutable_data") : 0,
        .mutable_data = has_mutable_data ? (uint16_t)vm_struct(s, "CodeBlob::_mutable_data") : 0,
        // Releases 23 and 24 keep these in yet another place, and fail here.
        .metadata = (uint16_t)vm_struct(s, has_mutable_data ? "CodeBlob::_relocation_size"
                                           : is_apart       ? ""
                                                            : "nmethod::_metadata_offset"),
        .records = (uint16_t)vm_struct(s, "nmethod::_scopes_pcs_offset"),
        .records_end = (uint16_t)vm_struct(s, is_apart ? "nmethod::_scopes_data_offset"
                                                       : "nmethod::_dependencies_offset"),
        .scopes = (uint16_t)vm_struct(
            s, "nmethod::_scopes_data_offset CompiledMethod::_scopes_data_begin"),
        .record_size = (uint16_t)vm_struct(s, "PcDesc"),
        .record_offset = (uint16_t)vm_struct(s, "PcDesc::_pc_offset"),
        .record_scope = (uint16_t)vm_struct(s, "PcDesc::_scope_decode_offset"),
    };
}

static HotSpot read_structs(VmSymbols symbols, VmStructs *s) {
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
        !found.layout.record_size)
        return UNSUPPORTED;
    *vm = found;
    vm->release = release;
    vm->layout.lowest_byte = release >= FIRST_WITHOUT_ZERO_BYTES;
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
    *space = (SpaceLayout){LANGUAGE_HOTSPOT, .keeps_frame_pointers = space->hidden,
                           .remapped = space->remapped, .hotspot = layout};
    return ATTACHED;
}

// ---- Names

static uint32_t take_signed(Naming *naming, uint64_t *at) {
    uint32_t number = hotspot_take_number(memory_word(naming->memory, *at),
                                          naming->layout->hotspot.lowest_byte, at);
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
        // Where several lines start at the very bytecode, the JVM gives the first.
        if (start == index)
            break;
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

static void name_frames(Naming *naming, const FrameNote *note, Frames *frames) {
    const HotSpotLayout *layout = &naming->layout->hotspot;
    Memory *memory = naming->memory;
    uint64_t constants = note->function,
             pool = memory_word(memory, constants + layout->constants_pool),
             entries = pool + layout->pool_entries;
    char *class_name =
        read_symbol(naming, memory_word(memory, pool + layout->pool_class) + layout->class_name);
    const char *name = read_symbol(
        naming, entries + 8 * memory_number(memory, constants + layout->constants_name, 2));
    if (!class_name || !name)
        return;
    tidy_class_name(class_name);
    // A native method has no bytecodes, and so no place in its class's file.
    uint64_t source = memory_number(memory, constants + layout->constants_code_size, 2)
                          ? memory_number(memory, pool + layout->pool_source_file, 2)
                          : 0;
    vec_push(naming->arena, frames,
             (Frame){.function = arena_printf(naming->arena, "%s.%s", class_name, name),
                     .is_inlined = note->has_more,
                     .source = source ? read_symbol(naming, entries + 8 * source) : NULL,
                     .line = line_at(naming, constants, (uint32_t)note->position - 1)});
}

const Language hotspot_language = {
    "Java", {"libjvm.so"}, "gHotSpotVMStructs", describe, attach, .name_frames = name_frames,
};
