// A walk in progress, and what the code for each language needs to take its steps. The same code
// runs in the kernel and in the runtime, and whoever includes it defines the functions below that
// have no body.
#pragma once

#include <stdbool.h>

#include "runtime/stacks/languages/layout.h"
#include "runtime/stacks/unwind/rule.h"

// The kernel nests no more return probes than this.
enum { MAX_DIVERSIONS = 64 };
// An interpreter's own frames take steps, but no room.
enum { MAX_STEPS = 8 * MAX_STACK_FRAMES, MAX_HELD_FRAMES = 1280 };
enum { PAGE_BYTES = 4096 };

// The first word of each record in the ring from probes to the runtime.
typedef enum { MESSAGE_PAGE, MESSAGE_WALK, MESSAGE_FRAME } StackMessage;

// A return address that a uretprobe has replaced with that of its trampoline.
typedef struct {
    uint64_t slot, address;
} Diversion;

typedef struct {
    uint64_t interpreter, thread, cframe, frame;
} PythonCursor;

typedef struct {
    uint64_t segment_map, segment, hop, blob, blob_size;
    uint64_t has_method, has_left, is_compiled;
    uint64_t entry_check;                // the return address of the last one
    uint64_t records, sought, low, high; // the search for an address's record
    uint64_t scopes, scope, methods, next_byte;
} HotSpotCursor;

// In the order of V8's own kinds of code.
typedef enum { V8_NO_TIER, V8_BASELINE, V8_MAGLEV, V8_TURBOFAN } V8Tier;

// Tables are read a block at a time. It is aligned, and is followed by the next one's first word.
enum { V8_BLOCK_BYTES = 256 };

typedef struct {
    uint64_t start, words[V8_BLOCK_BYTES / 8 + 1];
} V8Block;

typedef struct {
    uint64_t task, marker, has_found;
    uint64_t key, next_record, stack_end; // the last is 0 unless it searches the whole stack
    // Where it stands. Loose code may have no frame, and `floor` is the stack pointer.
    uint64_t frame, floor, address, next_slot, is_exact, is_loose, may_be_generated;
    // What it has found there.
    uint64_t function, script, instructions, bytecode, saved_offset;
    uint64_t is_javascript, is_interpreted, is_frameless;
    uint64_t code, start, tier, zeros;
    // The search of a table, and the note that is being made.
    uint64_t next_byte, end, sought, reached, found, entry_size, offset_bits, exit_bits;
    uint64_t exits[2], bounds[2], place, rough_place, string, next_string, pieces;
    V8Block table, program;
    // Each read is costly, so frames and objects are read whole, and the last of these are kept.
    uint64_t slots[8], members[8], shared_map, script_member, known_script, script_number;
} V8Cursor;

typedef struct {
    uint64_t low, top;
    uint64_t pointer, address; // of the stack and of the code, when the thread left it
    uint64_t link;             // the link register then
} GoStack;

// As it was during the probe, less the switches that the walk has passed.
typedef struct {
    uint64_t address; // 0 if the thread is not Go's
    GoStack goroutine, system;
    uint32_t was_sought, is_scheduling;
} GoThread;

typedef struct {
    uint64_t message; // MESSAGE_WALK
    uint64_t id;
    uint64_t time;   // with `space.code_end`, a sighting of the image
    CodeChunk chunk; // where the walk stands, if `knows_chunk`
    uint64_t offset; // likewise, in that file
    uint64_t registers[REGISTER_COUNT];
    uint64_t thread_pointer;
    SpaceKey space;
    uint64_t trampoline; // at the start of the kernel's page for uprobes, or 0
    // A thread that is not running has no copy. The runtime reads its stack where it lies, and
    // trusts that if the thread has still been switched out only this many times.
    uint64_t sleeper, switches;
    uint32_t diversion_count, diversions_passed;
    uint32_t steps, depth; // the latter counts the frames of the native stack that it has left
    // How far the innermost function has moved the stack pointer, counting its return address, if
    // it has not set its frame pointer; otherwise 0.
    uint8_t frameless_bytes;
    uint8_t knows_chunk, is_exact, follows_frame_pointer;
    uint8_t has_layout, is_in_unknown_code, has_left_stack;
    uint8_t has_met_javascript;
    uint8_t is_sp_too_low; // it was put just above a frame record, which need not end its frame
    uint8_t is_generated;  // the code is in no file
    uint32_t effort;       // that a language has spent on searches
    UnwindRule rule;

    SpaceLayout layout;
    // The language's frame that is being added. See FrameNote.
    struct {
        uint64_t word, function, position, code, check;
        uint32_t part, has_more;
    } found;
    // For the languages' own use. BPF has little stack, and checks state in memory more cheaply.
    union {
        PythonCursor python;
        HotSpotCursor hotspot;
        V8Cursor v8;
    };
    GoThread go;
    uint64_t words[4];
    uint32_t held_count, held_anchor, held_placed;
    uint32_t last_count;   // of user frames, before the last native step
    uint64_t last_address; // from which that went
    uint64_t held_hash;

    Diversion diversions[MAX_DIVERSIONS]; // innermost first
    StackRecord record;
    // Frames that an interpreter keeps apart from the native stack, innermost first. Before each
    // run of them stands its anchor: an address within the native frame that it replaces, or 0 for
    // the next frame in SpaceLayout.loops.
    uint64_t held[MAX_HELD_FRAMES];
} Walk;

// A stack's pages come before its Walk.
typedef struct {
    uint64_t message; // MESSAGE_PAGE
    uint64_t id, address;
    uint8_t bytes[PAGE_BYTES];
} CopiedPage;

typedef enum {
    STEP_DECLINED, // the code is not the language's
    STEP_TAKEN,    // the registers are the caller's
    STEP_FAILED,
} LanguageStep;

#define WALK_INLINE static inline __attribute__((always_inline))
#ifdef __bpf__
#ifdef BOUNDED
#define WALK_FUNCTION WALK_INLINE
#else
#define WALK_FUNCTION static __attribute__((section("unwinder"), noinline, unused))
#endif
#define WALK_IS_LATE false
#else
// The process may have gone on since its stack was copied.
#define WALK_IS_LATE true
#define WALK_FUNCTION static inline
#endif

typedef struct Walker Walker;

enum { LOOP_GO_ON, LOOP_STOP };
typedef long LoopBody(uint64_t index, Walker **walker);

WALK_INLINE Walk *walk_of(Walker *walker);
// BPF has no other loop that the verifier need not unroll.
WALK_INLINE void walk_repeat(uint64_t count, LoopBody *body, Walker *walker);
// A word of the stack, which the runtime may have only as a copy.
WALK_INLINE bool walk_read(Walker *walker, uint64_t address, uint64_t *word);
// The same, or 0.
WALK_INLINE uint64_t walk_slot(Walker *walker, uint64_t address);
// Any other memory of the process, or zeros. The size must be a constant.
WALK_INLINE void walk_fetch(Walker *walker, uint64_t address, void *bytes, uint32_t size);
WALK_INLINE uint64_t walk_number(Walker *walker, uint64_t address, uint32_t size);
// A word that outlasts the walk, for a language to find this thread by. It may hold anything.
WALK_INLINE uint64_t *walk_thread_hint(Walker *walker);

// Whether the runtime must be told of Walk.found. If so, add excerpts and send the note.
WALK_INLINE bool walk_begin_note(Walker *walker);
WALK_INLINE void walk_excerpt(Walker *walker, uint64_t address, uint64_t size);
// False if there was no room.
WALK_INLINE bool walk_send_note(Walker *walker);

WALK_INLINE uint64_t walk_word(Walker *walker, uint64_t address) {
    return walk_number(walker, address, 8);
}

// Shows the verifier a bound that the optimiser would take for granted.
WALK_INLINE uint64_t opaque(uint64_t value) {
    __asm__ volatile("" : "+r"(value));
    return value;
}

WALK_INLINE uint64_t mixed(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15 + 1;
    return hash ^ hash >> 29;
}

// 1 if the range holds the address, otherwise 0; with no branch for the verifier to follow.
WALK_INLINE uint64_t range_count(CodeRange range, uint64_t address) {
    return opaque(opaque((address - range.end) & ~(address - range.start)) >> 63);
}

WALK_INLINE bool walk_end(Walk *walk, StackEnding ending) {
    walk->record.ending = (uint8_t)ending;
    return false;
}

// False when the stack is full.
WALK_INLINE bool walk_add_frame(Walk *walk, uint64_t word) {
    StackRecord *record = &walk->record;
    uint64_t count = opaque((uint64_t)record->kernel_frames + record->user_frames);
    if (count >= MAX_STACK_FRAMES)
        return walk_end(walk, STACK_TRUNCATED);
    record->frames[count] = word;
    record->user_frames++;
    return true;
}

// ---- A language's frame is a hash of its process and of whatever its name depends on.

WALK_INLINE void walk_mix_frame(Walk *walk, uint64_t word) {
    walk->found.word = mixed(walk->found.word, word);
}

WALK_INLINE void walk_begin_frame(Walk *walk, uint64_t function, uint64_t position) {
    const ProcessImage *image = &walk->record.image;
    walk->found.word = mixed(image->started, (uint64_t)image->pid << 32 | image->exec_id);
    walk_mix_frame(walk, walk->found.function = function);
    walk_mix_frame(walk, walk->found.position = position);
    walk->found.code = walk->found.check = walk->found.part = walk->found.has_more = 0;
}

// All but its excerpts.
WALK_INLINE void walk_fill_note(const Walk *walk, FrameNote *note) {
    note->message = MESSAGE_FRAME;
    note->word = walk->found.word;
    note->image = walk->record.image;
    note->space = walk->space;
    note->time = walk->time;
    note->function = walk->found.function;
    note->position = walk->found.position;
    note->code = walk->found.code;
    note->check = walk->found.check;
    note->part = walk->found.part;
    note->has_more = walk->found.has_more;
}

// As walk_begin_note().
WALK_INLINE bool walk_end_frame(Walker *walker, Walk *walk) {
    walk->found.word = (walk->found.word & ~FRAME_IS_EXACT) | FRAME_OF_LANGUAGE;
    return walk_begin_note(walker);
}

// ---- Held frames

// If not, the stack will end in [truncated]: it has no room for as many.
WALK_INLINE bool walk_can_hold_frame(const Walk *walk) {
    return walk->held_count < MAX_HELD_FRAMES - 1;
}

WALK_INLINE void walk_hold(Walk *walk, uint64_t index, uint64_t word) {
    index = opaque(index);
    if (index < MAX_HELD_FRAMES)
        walk->held[index] = word;
    walk->held_hash = mixed(walk->held_hash, word);
}

WALK_INLINE void walk_hold_frame(Walk *walk) {
    if (walk->held_anchor == walk->held_count)
        walk_hold(walk, walk->held_count++, 0);
    walk_hold(walk, walk->held_count++, walk->found.word);
}

// Those since the last call.
WALK_INLINE void walk_anchor_held_frames(Walk *walk, uint64_t address) {
    walk_hold(walk, walk->held_anchor, address % FRAME_OF_LANGUAGE);
    walk->held_anchor = walk->held_count;
}

WALK_INLINE void walk_drop_held_frames(Walk *walk) {
    walk->held_count = 0;
    walk->record.lacks_language_frames = true;
}
