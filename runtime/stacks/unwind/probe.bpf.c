// The unwinder's half in the kernel. The build compiles it, and runtime/load/object.c links it in.
//
// The entry points are global functions, so the verifier checks each once for a program however
// often it is called. All state is in a Walker in a map: Linux 6.1 checks a loop's body only once,
// and every frame of a program shares 512 bytes of stack.
//
// With BOUNDED it is compiled for kernels from Linux 5.10 on, and leaves out the languages' frames.
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>
#include <stddef.h>

#include "runtime/stacks/unwind/walk.h"

#define FUNCTION __attribute__((section("unwinder"), noinline))

// A function that the verifier checks apart from its callers. It is told that each takes five
// numbers, and `weak` keeps the optimiser from dropping those that are not used.
#define UNUSED __attribute__((unused))
#define GLOBAL_FUNCTION(name, first, second, third)                                                \
    __attribute__((weak)) FUNCTION uint64_t name(uint64_t first, UNUSED uint64_t second,           \
                                                 UNUSED uint64_t third, UNUSED uint64_t fourth,    \
                                                 UNUSED uint64_t fifth)

#ifdef BOUNDED
enum { HAS_LANGUAGES = false, TALLEST_TREE = 40 };
#else
enum { HAS_LANGUAGES = true, TALLEST_TREE = 8 };
#endif

// The plan's maps.
extern char stacks[], spilled_stacks[], unwinder_spaces[], code_chunks[], stack_copies[];
extern char space_layouts[];
extern uint64_t noted_frames[];
extern const UnwindRule unwind_rules[];

enum {
    MAX_COPIED_PAGES = 64,
    MAX_COPIED_STACKS = 3, // the one that is in use, and the two of a Go thread
    BLOCK_WORDS = 32,
    BLOCK_BYTES = BLOCK_WORDS * 8,
    RECENT_BITS = 9,
    HINT_BITS = 6,
};

typedef struct {
    uint64_t start, end, offset;
    uint64_t is_code, has_rules;
} Area;

typedef struct {
    uint64_t place; // a hash of the address and of Walker.space
    UnwindRule rule;
} RecentRule;

struct Walker {
    uint64_t is_taken, index, is_idle;
#ifdef BOUNDED
    union {
        KernelLayout layout;
        BoundedLayout whole_layout;
    };
#else
    KernelLayout layout;
#define whole_layout layout
#endif
    uint64_t has_layout, mm, next_return;
    uint64_t space; // stands for the task's mappings as they are now; 0 if nothing can
    uint64_t sought, is_at_leaf;
    Area area; // the mapping that was found last
    CodeRange copied[MAX_COPIED_STACKS];
    uint64_t copy_start, lowest_address, lacks_room;
    uint64_t word, block[BLOCK_WORDS + SAVED_REGISTER_WORDS];
    uint64_t code_start; // of the program
    uint64_t number, excerpt_start, excerpt_end;
    uint64_t thread_hints[1 << HINT_BITS];
    FrameNote note;
    Walk walk;
    RecentRule recent[1 << RECENT_BITS];
};

_Static_assert(sizeof(Walker) <= UNWINDER_SPACE_BYTES, "the compiler plans the map of spaces");

// 0 if it cannot be read.
WALK_INLINE uint64_t member(Walker *walker, uint64_t object, KernelMember which) {
    bpf_probe_read_kernel(&walker->word, 8, (const void *)(object + walker->layout.offsets[which]));
    return walker->word;
}

WALK_INLINE bool walk_read(Walker *walker, uint64_t address, uint64_t *word) {
    (void)walker;
    return bpf_probe_read_user(word, 8, (const void *)address) == 0;
}

WALK_INLINE uint64_t walk_slot(Walker *walker, uint64_t address) {
    return walk_word(walker, address);
}

WALK_INLINE void walk_fetch(Walker *walker, uint64_t address, void *bytes, uint32_t size) {
    (void)walker;
    bpf_probe_read_user(bytes, size, (const void *)address);
}

WALK_INLINE uint64_t walk_number(Walker *walker, uint64_t address, uint32_t size) {
    walker->number = 0;
    walk_fetch(walker, address, &walker->number, size);
    return walker->number;
}

WALK_INLINE Walk *walk_of(Walker *walker) {
    return &walker->walk;
}

#ifndef BOUNDED
WALK_INLINE void walk_repeat(uint64_t count, LoopBody *body, Walker *walker) {
    bpf_loop((uint32_t)count, (void *)body, &walker, 0);
}
#endif

// ---- Languages

WALK_INLINE uint64_t *walk_thread_hint(Walker *walker) {
    const Walk *walk = &walker->walk;
    uint64_t thread = mixed(mixed(0, walk->record.image.pid), walk->thread_pointer);
    return &walker->thread_hints[opaque(thread) >> (64 - HINT_BITS)];
}

// A frame is remembered in either of two slots. One that is forgotten is only sent again.
WALK_INLINE uint64_t *slots_of_frame(uint64_t word) {
    return &noted_frames[opaque(word) % NOTED_FRAMES & ~1ULL];
}

WALK_INLINE bool walk_begin_note(Walker *walker) {
    uint64_t word = walker->walk.found.word;
    const uint64_t *slots = slots_of_frame(word);
    walker->note.excerpt_count = 0;
    return slots[0] != word && slots[1] != word;
}

// Up to the end of the page, since the next one may not be there. False when there is no more.
WALK_INLINE bool add_excerpt(Walker *walker) {
    uint64_t start = walker->excerpt_start, count = opaque(walker->note.excerpt_count);
    if (start >= walker->excerpt_end || count >= MAX_EXCERPTS)
        return false;
    uint64_t room = PAGE_BYTES - start % PAGE_BYTES;
    uint64_t size = (opaque(room < EXCERPT_BYTES ? room : EXCERPT_BYTES) - 1) % EXCERPT_BYTES + 1;
    Excerpt *excerpt = &walker->note.excerpts[count];
    excerpt->address = start;
    excerpt->size = size;
    walker->excerpt_start += size;
    if (bpf_probe_read_user(excerpt->bytes, (uint32_t)size, (const void *)start) != 0)
        return false;
    walker->note.excerpt_count++;
    return true;
}

WALK_INLINE Walker *find_walker(uint64_t index) {
    return bpf_map_lookup_elem(unwinder_spaces, &(uint32_t){(uint32_t)index});
}

// Its loop is a plain one, since BPF nests only eight calls.
GLOBAL_FUNCTION(take_excerpts, index, start, size) {
    Walker *walker = find_walker(index);
    if (!walker)
        return 0;
    walker->excerpt_start = start;
    walker->excerpt_end = start + size;
#pragma nounroll
    for (int i = 0; i < MAX_EXCERPTS && add_excerpt(walker); i++)
        continue;
    return 0;
}

WALK_INLINE void walk_excerpt(Walker *walker, uint64_t address, uint64_t size) {
    take_excerpts(walker->index, address, size, 0, 0);
}

WALK_INLINE bool walk_send_note(Walker *walker) {
    FrameNote *note = &walker->note;
    walk_fill_note(&walker->walk, note);
    note->time = bpf_ktime_get_boot_ns();
    uint64_t count = opaque(note->excerpt_count);
    if (count > MAX_EXCERPTS ||
        bpf_ringbuf_output(stack_copies, note,
                           offsetof(FrameNote, excerpts) + count * sizeof(Excerpt), 0) != 0)
        return false;
    note->excerpt_count = 0;
    if (!note->has_more) {
        uint64_t *slots = slots_of_frame(note->word);
        slots[1] = slots[0];
        slots[0] = note->word;
    }
    return true;
}

GLOBAL_FUNCTION(collect_language_frames, index, second, third) {
    Walker *walker = find_walker(index);
    if (walker && HAS_LANGUAGES)
        language_collect(walker, &walker->walk);
    return 0;
}

GLOBAL_FUNCTION(step_language, index, second, third) {
    Walker *walker = find_walker(index);
    return walker && HAS_LANGUAGES ? language_step(walker, &walker->walk) : STEP_FAILED;
}

WALK_INLINE LanguageStep walk_step_language(Walker *walker) {
    return (LanguageStep)step_language(walker->index, 0, 0, 0, 0);
}

GLOBAL_FUNCTION(switch_stack, index, second, third) {
    Walker *walker = find_walker(index);
    return walker ? go_switch_stack(walker, &walker->walk) : STEP_FAILED;
}

WALK_INLINE LanguageStep walk_switch_stack(Walker *walker) {
    return (LanguageStep)switch_stack(walker->index, 0, 0, 0, 0);
}

// ---- Mappings

typedef enum { AREA_FOUND, AREA_NONE, AREA_UNKNOWN } AreaSearch;

// A node of the kernel's maple tree is its parent, the last address of each slot, then the slots.
// The low byte of a pointer to it holds its type.
enum { NODE_LEAF = 1, NODE_WITH_GAPS = 3, WIDE_PIVOTS = 15, NARROW_PIVOTS = 9 };

#ifdef BOUNDED
// Before Linux 6.1 it is a red-black tree, whose nodes are parts of the mappings.
WALK_INLINE long descend_red_black(Walker *walker) {
    enum { RIGHT_CHILD = 8, LEFT_CHILD = 16 };
    uint64_t node = walker->word, vma = node - walker->whole_layout.tree_node;
    if (!node) {
        // A rotation can hide a mapping, so this does not show that there is none.
        return 1;
    }
    bool is_below = walker->sought < member(walker, vma, VMA_START);
    if (!is_below && walker->sought < member(walker, vma, VMA_END)) {
        walker->word = vma;
        walker->is_at_leaf = true;
        return 1;
    }
    bpf_probe_read_kernel(&walker->word, 8,
                          (const void *)(node + (is_below ? LEFT_CHILD : RIGHT_CHILD)));
    return 0;
}
#endif

// One level down, from the node in Walker.word to its slot for Walker.sought.
WALK_FUNCTION long descend(uint64_t index, Walker **context) {
    (void)index;
    Walker *walker = *context;
#ifdef BOUNDED
    if (walker->whole_layout.tree_node != NO_SUCH_MEMBER)
        return descend_red_black(walker);
#endif
    uint64_t node = walker->word, type = node >> 3 & 15, slot = 0, is_further = 1;
    bpf_probe_read_kernel(walker->block, BLOCK_BYTES, (const void *)(node & ~255ULL));
    // A narrow node's first slot is a kernel address, which ends the count.
    for (int i = 1; i <= WIDE_PIVOTS; i++) {
        is_further &= opaque(opaque(walker->block[i] / 2 - walker->sought / 2) >> 63);
        slot += is_further;
    }
    slot += 1 + (type == NODE_WITH_GAPS ? NARROW_PIVOTS : WIDE_PIVOTS);
    walker->word = walker->block[opaque(slot) % BLOCK_WORDS];
    if (type != NODE_LEAF)
        return 0;
    walker->is_at_leaf = true;
    return 1;
}

// Leaves Walker.word as the address's mapping, or 0. False if the search led nowhere.
WALK_INLINE bool find_vma(Walker *walker, uint64_t address) {
    walker->sought = address;
    walker->is_at_leaf = false;
    member(walker, walker->mm, MM_MAPPINGS);
    walk_repeat(TALLEST_TREE, descend, walker);
    return walker->is_at_leaf;
}

// bpf_find_vma() works only once in an interrupt. This takes no lock, so it checks what it finds;
// if the tree was changing, or is of another kind, the runtime's own record of mappings serves.
WALK_INLINE AreaSearch find_area(Walker *walker, uint64_t address) {
    enum { VM_EXEC = 4 };
    Area *area = &walker->area;
    area->end = 0;
    if (!find_vma(walker, address))
        return AREA_UNKNOWN;
    uint64_t vma = walker->word;
    if (!vma)
        return AREA_NONE;
    area->start = member(walker, vma, VMA_START);
    if (address < area->start || address >= member(walker, vma, VMA_END))
        return AREA_UNKNOWN;
    area->end = walker->word;
    area->is_code = member(walker, vma, VMA_FLAGS) & VM_EXEC;
    area->offset = member(walker, vma, VMA_PAGE_OFFSET) * walker->layout.page_bytes;
    area->has_rules = member(walker, vma, VMA_FILE);
    uint64_t inode = member(walker, area->has_rules, FILE_INODE);
    CodeChunk *chunk = &walker->walk.chunk;
    chunk->inode = (uint32_t)member(walker, inode, INODE_NUMBER);
    chunk->size = (uint32_t)member(walker, inode, INODE_SIZE);
    chunk->seconds = (uint32_t)member(walker, inode, INODE_SECONDS);
    chunk->nanoseconds = (uint32_t)member(walker, inode, INODE_NANOSECONDS);
    if (area->start == member(walker, walker->mm, MM_VDSO)) {
        area->has_rules = true;
        area->offset = 0;
    }
    return AREA_FOUND;
}

// Since Linux 6.4 the kernel counts the changes to a process's mappings. Until the next one, an
// address keeps its rule.
WALK_INLINE void name_space(Walker *walker) {
    const ProcessImage *image = &walker->walk.record.image;
    walker->space = 0;
    if (walker->layout.offsets[MM_CHANGES] == NO_SUCH_MEMBER)
        return;
    uint64_t version = member(walker, walker->mm, MM_CHANGES) << 32 | image->exec_id;
    walker->space = mixed(mixed(mixed(0, image->started), walker->mm), version);
}

WALK_INLINE void enter_remapped_code(Walker *walker) {
    const RemappedCode *code = &walker->walk.layout.remapped;
    walker->area = (Area){code->range.start, code->range.end, code->offset, .is_code = true,
                          .has_rules = true};
    walker->walk.chunk = code->file;
}

WALK_INLINE RecentRule *recent_rule(Walker *walker, uint64_t place) {
    return &walker->recent[opaque(place) >> (64 - RECENT_BITS)];
}

WALK_INLINE RuleSearch walk_find_rule(Walker *walker, uint64_t address) {
    Walk *walk = &walker->walk;
    const Area *area = &walker->area;
    walk->knows_chunk = false;
    uint64_t place = mixed(walker->space, address);
    const RecentRule *recent = recent_rule(walker, place);
    if (walker->space && recent->place == place) {
        walk->rule = recent->rule;
        return RULE_FOUND;
    }
    if (range_count(walk->layout.remapped.range, address)) {
        enter_remapped_code(walker);
    } else if (address < area->start || address >= area->end) {
        AreaSearch search = find_area(walker, address);
        if (search != AREA_FOUND)
            return search == AREA_NONE ? RULE_NOT_CODE : RULE_NOT_LOADED;
    }
    if (!area->is_code)
        return RULE_NOT_CODE;
    // Once for each process, the runtime is asked what has generated it; and once more if it is
    // where the program's own code was.
    if (!area->has_rules) {
        walk->is_generated = true;
        bool is_remapped =
            !walk->layout.remapped.range.end &&
            range_count((CodeRange){walker->code_start, walk->space.code_end}, address);
        walk->is_in_unknown_code = (!walk->has_layout || is_remapped) && walk->record.image.pid;
        return walk->is_in_unknown_code ? RULE_NOT_LOADED : RULE_FOUND;
    }
    uint64_t offset = address - area->start + area->offset;
    walk->chunk.chunk = offset / CHUNK_BYTES;
    walk->offset = offset;
    walk->knows_chunk = true;
    const RuleRange *range = bpf_map_lookup_elem(code_chunks, &walk->chunk);
    if (!range)
        return RULE_NOT_LOADED;
    walk->rule = unwind_rules[rule_index(unwind_rules, *range, offset % CHUNK_BYTES)];
    // The first range stands for a file that could not be read, but may yet be.
    if (range->first)
        *recent_rule(walker, place) = (RecentRule){place, walk->rule};
    return RULE_FOUND;
}

// ---- The walk

WALK_FUNCTION long note_diversion(uint64_t index, Walker **context) {
    Walker *walker = *context;
    uint64_t instance = walker->next_return;
    if (!instance)
        return 1;
    Diversion *diversion = &walker->walk.diversions[opaque(index) % MAX_DIVERSIONS];
    diversion->slot = member(walker, instance, RETURN_SLOT);
    diversion->address = member(walker, instance, RETURN_ADDRESS);
    walker->walk.diversion_count++;
    walker->next_return = member(walker, instance, RETURN_NEXT);
    return 0;
}

WALK_FUNCTION long take_step(uint64_t index, Walker **context) {
    (void)index;
    return walk_step(*context, &(*context)->walk) ? LOOP_GO_ON : LOOP_STOP;
}

// In code with no rules, only the instructions show that the frame pointer is still the caller's.
WALK_INLINE uint8_t frameless_bytes(Walker *walker) {
    bpf_probe_read_user(&walker->word, 4, (const void *)walker->walk.registers[REGISTER_IP]);
    return frame_bytes_before_pointer((uint32_t)walker->word);
}

WALK_INLINE void find_layout(Walker *walker) {
    Walk *walk = &walker->walk;
    walk->space.first_stack_pointer = member(walker, walker->mm, MM_START_STACK);
    walk->space.code_end = member(walker, walker->mm, MM_END_CODE);
    walker->code_start = member(walker, walker->mm, MM_START_CODE);
    const void *layout = bpf_map_lookup_elem(space_layouts, &walk->space);
    walk->has_layout = layout != NULL;
    walk->layout.language = walk->layout.remapped.range.end = 0;
    walk->layout.keeps_frame_pointers.end = 0;
    if (layout)
        bpf_probe_read_kernel(&walk->layout, sizeof walk->layout, layout);
}

// However the task entered the kernel, its registers are at the top of its kernel stack. False if
// there is nothing to walk.
WALK_INLINE bool begin_walk(Walker *walker, uint64_t task, uint64_t registers) {
    const uint8_t order[] = SAVED_REGISTER_ORDER;
    Walk *walk = &walker->walk;
    bpf_probe_read_kernel(walker->block, SAVED_REGISTER_WORDS * 8, (const void *)registers);
#pragma unroll
    for (int i = 0; i < REGISTER_COUNT; i++)
        walk->registers[i] = walker->block[order[i]];
    // The kernel's workers for a process, such as io_uring's, never run its code.
    if (!walk->registers[REGISTER_IP])
        return false;
    if (frame_is_compat(walker->block)) {
        walk->record.frames[opaque(walk->record.kernel_frames) % 128] =
            walk->registers[REGISTER_IP] | FRAME_IS_EXACT;
        walk->record.user_frames = 1;
        return walk_end(walk, STACK_TRUNCATED);
    }
    walk->is_exact = true;
    walk->follows_frame_pointer = walk->is_sp_too_low = false;
    walk->frameless_bytes = 0;
    walk->is_in_unknown_code = walk->has_left_stack = walk->has_met_javascript = false;
    walk->steps = walk->depth = walk->held_anchor = walk->held_placed = 0;
    walk->diversion_count = walk->diversions_passed = walk->effort = 0;
    walk->go.was_sought = walk->go.is_scheduling = false;
    walker->area.end = 0;
    walker->mm = member(walker, task, TASK_MM);
    walk->thread_pointer = member(walker, task, TASK_THREAD_POINTER);
    find_layout(walker);
    walk->trampoline = 0;
    // Reading through a null pointer is safe, but takes a detour.
    if (member(walker, walker->mm, MM_UPROBE_AREA)) {
        walk->trampoline = member(walker, walker->word, UPROBE_AREA_START);
        walker->next_return = member(walker, member(walker, task, TASK_UPROBES), UPROBES_RETURNS);
        walk_repeat(MAX_DIVERSIONS, note_diversion, walker);
    }
    return true;
}

// ---- Ids

WALK_INLINE void mix(Walk *walk, uint64_t word) {
    walk->id = mixed(walk->id, word);
}

WALK_FUNCTION long mix_record_word(uint64_t index, Walker **context) {
    Walk *walk = &(*context)->walk;
    index = opaque(index);
    if (index < sizeof walk->record / 8)
        mix(walk, ((const uint64_t *)&walk->record)[index]);
    return 0;
}

WALK_INLINE void hash_record(Walker *walker) {
    const StackRecord *record = &walker->walk.record;
    walker->walk.id = 0;
    walk_repeat(stack_record_used_size(record) / 8, mix_record_word, walker);
    walker->walk.id |= 1;
}

// A word that cannot be an address cannot steer a walk. Leaving those out gives the turns of a busy
// loop one id and one copy, though its counters change.
WALK_INLINE void mix_if_address(Walker *walker, uint64_t word) {
    const uint64_t user_space_end = 1ULL << 56;
    word &= CODE_ADDRESS_MASK;
    uint64_t is_address =
        opaque((word - user_space_end) & ~(word - walker->lowest_address) & ~word) >> 63;
    mix(&walker->walk, word * opaque(is_address));
}

WALK_FUNCTION long mix_stack_block(uint64_t index, Walker **context) {
    Walker *walker = *context;
    bpf_probe_read_user(walker->block, BLOCK_BYTES,
                        (const void *)(walker->copy_start + (uint32_t)index * BLOCK_BYTES));
    for (int i = 0; i < BLOCK_WORDS; i++)
        mix_if_address(walker, walker->block[i]);
    return 0;
}

WALK_INLINE bool is_stored(Walker *walker) {
    Walk *walk = &walker->walk;
    StackRecord *stored = bpf_map_lookup_elem(stacks, &walk->id);
    stored = stored ? stored : bpf_map_lookup_elem(spilled_stacks, &walk->id);
    if (stored && walker->is_idle)
        stored->is_of_idle_task = true;
    return stored != NULL;
}

// Another CPU may store it first, which is as good.
WALK_INLINE bool store(Walker *walker) {
    enum { ALREADY_THERE = -17, MAP_IS_FULL = -7 };
    Walk *walk = &walker->walk;
    walk->record.is_of_idle_task = (uint8_t)walker->is_idle;
    int status = (int)bpf_map_update_elem(stacks, &walk->id, &walk->record, BPF_NOEXIST);
    if (status && status != ALREADY_THERE && status != MAP_IS_FULL)
        status = (int)bpf_map_update_elem(spilled_stacks, &walk->id, &walk->record, BPF_NOEXIST);
    walk->record.is_of_idle_task = false;
    return !status || status == ALREADY_THERE;
}

WALK_INLINE uint64_t keep(Walker *walker) {
    Walk *walk = &walker->walk;
    if (!walk->record.kernel_frames && !walk->record.user_frames && !walk->record.ending)
        return 0;
    hash_record(walker);
    return is_stored(walker) || store(walker) ? walk->id : LOST_STACK;
}

// ---- Copies

// A page that is not resident is left out: most likely it is part of a buffer that was never used.
WALK_FUNCTION long send_page(uint64_t index, Walker **context) {
    Walker *walker = *context;
    CopiedPage *page = bpf_ringbuf_reserve(stack_copies, sizeof *page, 0);
    if (!page) {
        walker->lacks_room = true;
        return 1;
    }
    page->message = MESSAGE_PAGE;
    page->id = walker->walk.id;
    page->address = (walker->copy_start / PAGE_BYTES + (uint32_t)index) * PAGE_BYTES;
    if (bpf_probe_read_user(page->bytes, PAGE_BYTES, (const void *)page->address) == 0)
        bpf_ringbuf_submit(page, BPF_RB_NO_WAKEUP);
    else
        bpf_ringbuf_discard(page, BPF_RB_NO_WAKEUP);
    return 0;
}

// Makes that stack the one that is read, and returns the end of its copy.
WALK_INLINE uint64_t begin_copy(Walker *walker, uint64_t index) {
    index = opaque(index);
    if (index >= MAX_COPIED_STACKS)
        return walker->copy_start = 0;
    walker->copy_start = walker->copied[index].start / BLOCK_BYTES * BLOCK_BYTES;
    return walker->copied[index].end;
}

WALK_FUNCTION long mix_stack(uint64_t index, Walker **context) {
    Walker *walker = *context;
    uint64_t end = begin_copy(walker, index);
    walk_repeat((end - walker->copy_start + BLOCK_BYTES - 1) / BLOCK_BYTES, mix_stack_block,
                walker);
    return 0;
}

WALK_FUNCTION long send_stack(uint64_t index, Walker **context) {
    Walker *walker = *context;
    uint64_t end = begin_copy(walker, index);
    walk_repeat((end + PAGE_BYTES - 1) / PAGE_BYTES - walker->copy_start / PAGE_BYTES, send_page,
                walker);
    return 0;
}

// Gives the walk an id that covers all that the remaining steps could read.
WALK_INLINE void hash_copy(Walker *walker) {
    const uint64_t lowest_library = 1 << 30;
    Walk *walk = &walker->walk;
    walker->lowest_address =
        walker->code_start < lowest_library ? walker->code_start : lowest_library;
    hash_record(walker);
    mix(walk, walk->knows_chunk * ((uint64_t)walk->chunk.inode << 32 | walk->chunk.nanoseconds));
    mix(walk, walk->held_hash);
    for (int i = 0; i < REGISTER_COUNT; i++)
        mix_if_address(walker, walk->registers[i]);
    mix(walk, walk->go.address ? walk->go.goroutine.pointer ^ walk->go.goroutine.address : 0);
    walk_repeat(MAX_COPIED_STACKS, mix_stack, walker);
    walk->id |= 1;
}

WALK_INLINE void copy_nothing(Walker *walker) {
    for (int i = 0; i < MAX_COPIED_STACKS; i++)
        walker->copied[i].start = walker->copied[i].end = 0;
}

// The runtime may have to follow a Go thread to its other stacks, which will have changed by then.
GLOBAL_FUNCTION(choose_go_stacks, index, second, third) {
    Walker *walker = find_walker(index);
    if (!walker)
        return 0;
    Walk *walk = &walker->walk;
    const GoThread *go = &walk->go;
    go_find_thread(walker, walk, GO_LOCALS_OF_PROGRAM);
    if (!go->address)
        return 0;
    if (!go_stack_holds(&go->goroutine, walk->registers[REGISTER_SP]))
        walker->copied[1] = go_goroutine_to_copy(go, MAX_COPIED_PAGES * PAGE_BYTES);
    else if (go->goroutine.top < walker->copied[0].end)
        walker->copied[0].end = go->goroutine.top;
    walker->copied[2] = go_system_to_copy(go, MAX_COPIED_PAGES * PAGE_BYTES);
    return 0;
}

WALK_INLINE void choose_what_to_copy(Walker *walker) {
    const Walk *walk = &walker->walk;
    uint64_t pointer = walk->registers[REGISTER_SP];
    CodeRange *own = &walker->copied[0];
    own->start = pointer - RED_ZONE;
    own->end = (pointer / PAGE_BYTES + MAX_COPIED_PAGES) * PAGE_BYTES;
    if (pointer <= walk->space.first_stack_pointer && walk->space.first_stack_pointer < own->end) {
        own->end = walk->space.first_stack_pointer;
    } else if (find_vma(walker, pointer)) {
        uint64_t end = member(walker, walker->word, VMA_END);
        if (pointer < end && end < own->end)
            own->end = end;
    }
    choose_go_stacks(walker->index, 0, 0, 0, 0);
}

// With the pages that have been chosen. False if there was no room.
WALK_INLINE bool send_walk(Walker *walker) {
    Walk *walk = &walker->walk;
    if (is_stored(walker))
        return true;
    if (!store(walker))
        return false;
    walk->time = bpf_ktime_get_boot_ns();
    walk->message = MESSAGE_WALK;
    walk_repeat(MAX_COPIED_STACKS, send_stack, walker);
    uint64_t size =
        opaque(walk->held_count ? sizeof *walk
                                : offsetof(Walk, record) + stack_record_used_size(&walk->record));
    if (!walker->lacks_room && size <= sizeof *walk &&
        bpf_ringbuf_output(stack_copies, walk, size, BPF_RB_FORCE_WAKEUP) == 0)
        return true;
    bpf_map_delete_elem(stacks, &walk->id);
    bpf_map_delete_elem(spilled_stacks, &walk->id);
    return false;
}

// A walk that has ended, but is too deep to be stored, needs no pages.
WALK_INLINE bool send_copy(Walker *walker) {
    Walk *walk = &walker->walk;
    copy_nothing(walker);
    if (walk->record.ending == STACK_COPIED) {
        choose_what_to_copy(walker);
        hash_copy(walker);
    } else {
        hash_record(walker);
    }
    return send_walk(walker);
}

// A probe cannot read another process's memory, so no page goes with it.
WALK_INLINE bool send_sleeper(Walker *walker, uint64_t task, uint64_t tid) {
    Walk *walk = &walker->walk;
    walk->sleeper = tid;
    walk->switches = member(walker, task, TASK_SLEEPS);
    walk->switches += member(walker, task, TASK_PREEMPTIONS);
    walk->knows_chunk = false;
    walk->record.ending = STACK_COPIED;
    copy_nothing(walker);
    hash_record(walker);
    mix(walk, tid);
    mix(walk, walk->switches);
    walk->id |= 1;
    return send_walk(walker);
}

// ---- Entry points

#ifdef BOUNDED
#include "runtime/stacks/unwind/bounded_loops.h"

// The word counts those who want the walker, and it is had by one who finds itself alone.
WALK_INLINE void unlock(Walker *walker) {
    __sync_fetch_and_add(&walker->is_taken, -1);
}

WALK_INLINE bool try_lock(Walker *walker) {
    __sync_fetch_and_add(&walker->is_taken, 1);
    if (*(volatile uint64_t *)&walker->is_taken == 1)
        return true;
    unlock(walker);
    return false;
}

WALK_INLINE uint64_t own_registers(Walker *walker) {
    const BoundedLayout *layout = &walker->whole_layout;
    bpf_probe_read_kernel(&walker->word, 8,
                          (const void *)(bpf_get_current_task() + layout->task_stack));
    return walker->word + layout->saved_registers;
}
#else
WALK_INLINE void unlock(Walker *walker) {
    __sync_lock_test_and_set(&walker->is_taken, 0);
}

WALK_INLINE bool try_lock(Walker *walker) {
    return !__sync_lock_test_and_set(&walker->is_taken, 1);
}

WALK_INLINE uint64_t own_registers(Walker *walker) {
    (void)walker;
    return bpf_task_pt_regs(bpf_get_current_task_btf());
}
#endif

// With the caller's record in it, or null.
WALK_INLINE Walker *claim_walker(uint64_t record_address) {
    uint32_t first = bpf_get_smp_processor_id() * UNWINDER_SPACES_PER_CPU;
#pragma nounroll
    for (uint32_t i = 0; i < UNWINDER_SPACES_TRIED; i++) {
        uint32_t index = first + i;
        Walker *walker = bpf_map_lookup_elem(unwinder_spaces, &index);
        if (!walker || !try_lock(walker))
            continue;
        StackRecord *record = &walker->walk.record;
        const size_t head = offsetof(StackRecord, frames);
        bpf_probe_read_kernel(record, head, (const void *)record_address);
        bpf_probe_read_kernel(record->frames, opaque(record->kernel_frames) % 128 * 8,
                              (const void *)(record_address + head));
        walker->index = index;
        walker->is_idle = !bpf_get_current_pid_tgid();
        walker->walk.sleeper = walker->walk.held_hash = walker->walk.held_count = 0;
        return walker;
    }
    return NULL;
}

// Every program brings the same one.
WALK_INLINE void take_layout(Walker *walker, uint64_t address) {
    if (!walker->has_layout)
        bpf_probe_read_kernel(&walker->whole_layout, sizeof walker->whole_layout,
                              (const void *)address);
    walker->has_layout = true;
}

WALK_INLINE uint64_t release_walker(Walker *walker, uint64_t id) {
    unlock(walker);
    return id;
}

FUNCTION uint64_t take_kernel_stack(uint64_t record_address) {
    Walker *walker = claim_walker(record_address);
    return walker ? release_walker(walker, keep(walker)) : LOST_STACK;
}

// A return probe's stack starts in the caller, at `return_address`; others give 0 for that.
FUNCTION uint64_t take_whole_stack(uint64_t record_address, uint64_t layout, uint64_t is_at_entry,
                                   uint64_t return_address, uint64_t caller_stack_pointer) {
    Walker *walker = claim_walker(record_address);
    if (!walker)
        return LOST_STACK;
    take_layout(walker, layout);
    StackRecord *record = &walker->walk.record;
    if (record->image.started && !record->ending &&
        begin_walk(walker, bpf_get_current_task(), own_registers(walker))) {
        walker->walk.frameless_bytes = is_at_entry      ? RETURN_ADDRESS_BYTES
                                       : return_address ? 0
                                                        : frameless_bytes(walker);
        if (return_address) {
            walker->walk.registers[REGISTER_IP] = return_address;
            walker->walk.registers[REGISTER_SP] = caller_stack_pointer;
            walker->walk.is_exact = false;
            if (HAS_LINK_REGISTER)
                walker->walk.registers[REGISTER_BASE] = 0;
        }
        name_space(walker);
        if (walker->walk.layout.language)
            collect_language_frames(walker->index, 0, 0, 0, 0);
        walk_repeat(MAX_STEPS, take_step, walker);
    }
    walker->lacks_room = false;
    if (stack_is_sent(record)) {
        // The runtime cannot see into a process outside its PID namespace.
        if (record->image.pid && send_copy(walker))
            return release_walker(walker, walker->walk.id);
        stack_cut_to_store(record);
        walker->lacks_room = record->image.pid != 0;
    }
    uint64_t id = keep(walker);
    return release_walker(walker, id & ~walker->lacks_room);
}

FUNCTION uint64_t take_sleeping_stack(uint64_t record_address, uint64_t layout, uint64_t task,
                                      uint64_t registers, uint64_t tid) {
    Walker *walker = claim_walker(record_address);
    if (!walker)
        return LOST_STACK;
    take_layout(walker, layout);
    StackRecord *record = &walker->walk.record;
    walker->lacks_room = false;
    if (record->image.started && begin_walk(walker, task, registers)) {
        if (tid && send_sleeper(walker, task, tid))
            return release_walker(walker, walker->walk.id);
        record->ending = STACK_TRUNCATED;
        walker->lacks_room = tid != 0;
    }
    uint64_t id = keep(walker);
    return release_walker(walker, id & ~walker->lacks_room);
}
