// What a walk must know of an address space, and what it tells the runtime of a language's frame.
// BPF C includes this too.
#pragma once

#include "base/unwind.h"

typedef enum { LANGUAGE_NONE, LANGUAGE_PYTHON, LANGUAGE_HOTSPOT, LANGUAGE_V8 } LanguageKind;

typedef struct {
    uint64_t start, end;
} CodeRange;

// Every member but the first two is an offset. 0 stands for one that this release lacks.
typedef struct {
    uint64_t interpreters, code_type; // addresses
    uint32_t next_interpreter, first_thread;
    uint16_t next_thread, thread_id, thread_frame;
    // A cframe stands for one native call of the evaluation loop, in 3.10 to 3.12.
    uint16_t thread_cframe, cframe_frame, cframe_previous;
    uint16_t frame_previous, frame_code, frame_position, frame_is_entry, frame_owner;
    uint16_t object_type, code_name, code_file, code_first_line, code_lines, code_instructions;
    // With no global lock, from 3.14, each thread runs a copy of the instructions.
    uint16_t code_copies, frame_copy;
    uint16_t string_length, string_ascii, bytes_length;
} PythonLayout;

enum { MAX_CODE_HEAPS = 4 };

typedef struct {
    CodeRange code;
    uint64_t segment_map;
} CodeHeap;

// After the first three, these are offsets.
typedef struct {
    CodeHeap heaps[MAX_CODE_HEAPS];
    uint64_t interpreter; // an address in its blob
    uint16_t segment_bits, block_header_size, nmethod_size;
    uint16_t has_offsets; // from 23 on, a blob holds offsets where it held addresses
    uint16_t blob_size, blob_header_size, blob_frame_words, blob_code;
    uint16_t nmethod_method, nmethod_id, nmethod_entry, nmethod_stubs, nmethod_original_pc;
    uint16_t nmethod_deopt_handlers[2];
    uint16_t method_constants, constants_pool, constants_name, constants_code_size, constants_code;
    uint16_t pool_class, pool_source_file, pool_entries, class_name, symbol_length, symbol_text;
    // From 23 on, an nmethod's debug information is apart from its code; before, the first two are
    // 0.
    uint16_t debug_data, mutable_data, metadata, records, records_end, scopes;
    uint16_t record_size, record_offset, record_scope;
    uint16_t lowest_byte; // of a compressed number
} HotSpotLayout;

// Offsets, and the types that an object's map gives. A frame's are below its frame pointer.
typedef struct {
    uint64_t bytecode_sizes; // the address of a table for each width of operands
    uint16_t bytecode_count; // in each; 0 if the file is stripped
    uint16_t frame_context, frame_closure, frame_bytecode, frame_offset, wasm_marker;
    uint16_t map_type, first_closure_type, shared_type, scope_type, script_type;
    uint16_t debug_type, debug_script; // the latter is 0 where a debugger leaves functions alone
    uint16_t closure_function, shared_data, shared_name, shared_script;
    uint16_t scope_count, scope_variables;
    uint16_t script_source, script_name, script_first_line, script_number;
    uint16_t bytes_type, bytecode_start, bytecode_positions, interpreter_bytecode;
    uint16_t code_before_start; // where the pointer to a Code is, before its instructions
    // Baseline code's data is its bytecode. Optimised code's is an array, with the indexes below.
    uint16_t code_type, code_start, code_flags, code_size, code_data, code_positions, kind_mask,
        baseline_kind;
    uint16_t entry_check_bytes; // of optimised code, before it pushes the frame pointer
    uint16_t safepoint_count, maglev_table_extra; // in the head of the table of safepoints
    uint16_t data_function, data_literals, data_calls, wrapped_function;
} V8Layout;

// Code that a program has copied from its file onto other pages.
typedef struct {
    CodeRange range;
    uint64_t offset; // of its start, in the file
    CodeChunk file;
} RemappedCode;

typedef struct {
    uint64_t language; // a LanguageKind
    // An interpreter's own code. Where that has called a language's frame, it is left out.
    CodeRange hidden;
    // Its evaluation loop, for frames that do not say which call of it runs them.
    CodeRange loops[2];
    // Where its rules are not loaded, a probe can go on through this, and need not leave the
    // language's frames to the runtime, by when the process may have ended.
    CodeRange keeps_frame_pointers;
    RemappedCode remapped;
    union {
        PythonLayout python;
        HotSpotLayout hotspot;
        V8Layout v8;
    };
} SpaceLayout;

_Static_assert(sizeof(SpaceLayout) <= SPACE_LAYOUT_BYTES, "the compiler plans the map of layouts");

enum { EXCERPT_BYTES = 256, MAX_EXCERPTS = 16 };

// Some of the process's memory, as it was during the probe.
typedef struct {
    uint64_t address, size;
    uint8_t bytes[EXCERPT_BYTES];
} Excerpt;

// Sent when a language's frame is first seen. The excerpts hold what its name is made from, so that
// it has one even if the process has gone when the runtime gets to it.
typedef struct {
    uint64_t message; // MESSAGE_FRAME
    uint64_t word;    // that stands for it in stacks
    ProcessImage image;
    SpaceKey space;
    uint64_t time;
    // The language gives these their meanings.
    uint64_t function, position, code, check;
    // A word that stands for inlined functions may take several notes, innermost first.
    uint32_t part, has_more;
    uint64_t excerpt_count;
    Excerpt excerpts[MAX_EXCERPTS];
} FrameNote;
