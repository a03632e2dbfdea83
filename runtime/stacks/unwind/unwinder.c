#include "runtime/stacks/unwind/unwinder.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/table.h"
#include "host/kernel/clock.h"
#include "runtime/load/ring.h"
#include "runtime/stacks/symbols/identify.h"
#include "runtime/stacks/unwind/preload.h"
#include "runtime/stacks/unwind/sleeper.h"
#include "runtime/stacks/unwind/walker.h"

// The pages of a stack whose Walk found the ring full are never claimed, and go at this bound.
enum { MAX_WAITING_PAGES = 2048 };
// A copy can be behind one that another CPU is still writing.
enum { MAX_WAITS = 100 };

_Static_assert(sizeof(Walk) >= sizeof(FrameNote) && sizeof(Walk) >= sizeof(CopiedPage),
               "no message is larger");

struct Unwinder {
    Symbols *symbols;
    RuleTable *table;
    Spaces *spaces;
    FrameNames *names;
    Ring ring;
    int ring_fd;
    CopiedPage *pages;
    size_t page_count;
    uint64_t copy_count;
    Arena arena;
    Table finished; // an id to its StackRecord, which is only as long as its frames
};

typedef struct {
    Unwinder *unwinder;
    const Image *image; // null if nothing is known of the process
} WalkOwner;

Unwinder *unwinder_open(const Plan *plan, const Target *target, const Maps *maps,
                        Symbols *symbols) {
    const Map *copies = &maps->items[plan->unwinder.copy_map];
    Ring ring;
    errno = ring_open(&ring, copies, sizeof(Walk));
    if (errno)
        return NULL;
    Unwinder *unwinder = must_realloc(NULL, sizeof *unwinder);
    *unwinder = (Unwinder){
        .symbols = symbols,
        .table = rule_table_open(&maps->items[plan->unwinder.rule_map],
                                 &maps->items[plan->unwinder.chunk_map]),
        .spaces = spaces_open(symbols_tracker(symbols), &maps->items[plan->unwinder.layout_map],
                              target->pid && !target->sees_all, !plan->has_bounded_unwinder),
        .names = frame_names_open(),
        .ring = ring,
        .ring_fd = copies->fd,
        .pages = must_realloc(NULL, MAX_WAITING_PAGES * sizeof(CopiedPage))};
    preload_runtime(unwinder->spaces, target);
    if (plan->compares_stacks || plan->preloads_rules)
        preload_rules(unwinder->table, plan, target);
    return unwinder;
}

void unwinder_close(Unwinder *unwinder) {
    if (!unwinder)
        return;
    rule_table_close(unwinder->table);
    frame_names_close(unwinder->names);
    spaces_close(unwinder->spaces);
    ring_close(&unwinder->ring);
    arena_free(&unwinder->arena);
    free(unwinder->pages);
    free(unwinder);
}

int unwinder_fd(const Unwinder *unwinder) {
    return unwinder ? unwinder->ring_fd : -1;
}

WALK_INLINE bool walk_read(Walker *walker, uint64_t address, uint64_t *word) {
    const Unwinder *unwinder = ((WalkOwner *)walker->context)->unwinder;
    if (walker->walk.sleeper)
        return sleeper_read((int)walker->walk.sleeper, walker->walk.registers[REGISTER_SP], address,
                            word);
    for (size_t i = unwinder->page_count; i-- > 0;) {
        const CopiedPage *page = &unwinder->pages[i];
        if (page->id == walker->walk.id && address - page->address <= PAGE_BYTES - sizeof *word) {
            memcpy(word, page->bytes + (address - page->address), sizeof *word);
            return true;
        }
    }
    return false;
}

static const Mapping *find_code(const Walker *walker, uint64_t address) {
    const Image *image = ((WalkOwner *)walker->context)->image;
    Period moment = {walker->walk.time, walker->walk.time};
    return image ? mappings_find(&image->mappings, address, moment).mapping : NULL;
}

// Only /proc tells what a process that is not followed has mapped since it was last read.
static const Mapping *look_again(Walker *walker, uint64_t address) {
    WalkOwner *owner = walker->context;
    Tracker *tracker = symbols_tracker(owner->unwinder->symbols);
    const Image *image = owner->image;
    if (!image || image->is_watched || clock_now() < image->next_snapshot)
        return NULL;
    tracker_look_at(tracker, image->pid, false);
    owner->image = identify_exactly(tracker, walker->walk.record.image);
    return find_code(walker, address);
}

// The probe may have known less of the process than is known by now.
static void take_layout(Walker *walker) {
    const WalkOwner *owner = walker->context;
    const Space *space = spaces_find(owner->unwinder->spaces, walker->walk.space);
    walker->walk.has_layout = space != NULL;
    if (space)
        walker->walk.layout = space->layout;
}

// `code` is null, or is what the tracker has where the probe found no file or another. Even with no
// file, a remapped range keeps probes from asking again.
static void settle_space(Walker *walker, const Mapping *code) {
    const WalkOwner *owner = walker->context;
    RemappedCode remapped = {.range = {1, 1}};
    if (code && code->file &&
        rule_table_name_file(owner->unwinder->table, code->file, &remapped.file))
        remapped = (RemappedCode){{code->start, code->end}, code->offset, remapped.file};
    spaces_settle(owner->unwinder->spaces, owner->image, walker->walk.space,
                  remapped.range.end > 1 || walker->walk.has_layout ? &remapped : NULL);
    take_layout(walker);
}

WALK_INLINE RuleSearch walk_find_rule(Walker *walker, uint64_t address) {
    Walk *walk = &walker->walk;
    const WalkOwner *owner = walker->context;
    RuleTable *table = owner->unwinder->table;
    // Only the step at which the probe gave up has the probe's name for its chunk.
    bool was_missed = walk->knows_chunk;
    walk->knows_chunk = false;
    const Mapping *code = find_code(walker, address);
    code = code ? code : look_again(walker, address);
    if (code && code->file)
        spaces_examine_file(owner->unwinder->spaces, code->file);
    bool is_remapped =
        was_missed && code && code->file && walk->offset != address - code->start + code->offset;
    if (walk->is_in_unknown_code || is_remapped || (code && !code->file && !walk->has_layout))
        settle_space(walker, code);
    walk->is_in_unknown_code = false;
    if (!code)
        return RULE_NOT_CODE;
    walk->is_generated = !code->file;
    uint64_t offset = address - code->start + code->offset, chunk = offset / CHUNK_BYTES;
    RuleRange range = code->file ? rule_table_load(table, code->file, chunk) : (RuleRange){0};
    // A file that went out of reach with its process may be within the next one's.
    bool is_gone = owner->image->exited || owner->image->in_use.until != STILL_IN_USE;
    if (!range.count && code->file && is_gone)
        walk->rule.kind = RULE_UNUSABLE;
    else if (was_missed && !is_remapped)
        rule_table_publish(table, &walk->chunk, range);
    if (range.count) {
        const UnwindRule *rules = rule_table_rules(table);
        walk->rule = rules[rule_index(rules, range, offset % CHUNK_BYTES)];
    }
    return RULE_FOUND;
}

static void learn_frame(Unwinder *unwinder, const FrameNote *note, Memory *memory) {
    const Space *space = spaces_find(unwinder->spaces, note->space);
    if (space && space->language)
        frame_names_learn(unwinder->names, space, note, memory);
}

static bool knows_frame(Walker *walker, uint64_t word) {
    const Unwinder *unwinder = ((WalkOwner *)walker->context)->unwinder;
    return frame_names_has(unwinder->names, walker->walk.record.image, word);
}

static void note_frame(Walker *walker, const FrameNote *note) {
    learn_frame(((WalkOwner *)walker->context)->unwinder, note, &walker->memory);
}

static void take_note(Unwinder *unwinder, const uint8_t *sent, size_t size) {
    FrameNote note;
    memcpy(&note, sent, size);
    if (!identify_exactly(symbols_tracker(unwinder->symbols), note.image))
        symbols_note_sighting(unwinder->symbols, note.image,
                              (ImageSighting){note.time, note.space.code_end});
    Memory memory;
    memory_open_process(&memory, (int)note.image.pid);
    learn_frame(unwinder, &note, &memory);
}

static void drop_pages(Unwinder *unwinder, uint64_t id) {
    for (size_t i = unwinder->page_count; i-- > 0;)
        if (unwinder->pages[i].id == id && i != --unwinder->page_count)
            unwinder->pages[i] = unwinder->pages[unwinder->page_count];
}

// The latest belong to copies that are still arriving.
static void drop_older_pages(Unwinder *unwinder) {
    size_t half = unwinder->page_count /= 2;
    memcpy(unwinder->pages, unwinder->pages + half, half * sizeof(CopiedPage));
}

static void finish_walk(Unwinder *unwinder, const uint8_t *sent, size_t sent_size) {
    WalkOwner owner = {.unwinder = unwinder};
    Walker walker = {.knows_frame = knows_frame, .note_frame = note_frame, .context = &owner};
    Walk *walk = memcpy(&walker.walk, sent, sent_size);
    memory_open_process(&walker.memory,
                        (int)(walk->sleeper ? walk->sleeper : walk->record.image.pid));
    symbols_note_sighting(unwinder->symbols, walk->record.image,
                          (ImageSighting){walk->time, walk->space.code_end});
    owner.image = identify_exactly(symbols_tracker(unwinder->symbols), walk->record.image);
    take_layout(&walker);
    if (walk->sleeper)
        language_collect(&walker, walk);
    bool is_copy = walk->record.ending == STACK_COPIED;
    while (is_copy && walk_step(&walker, walk))
        continue;
    drop_pages(unwinder, walk->id);
    unwinder->copy_count += is_copy && !walk->sleeper;
    if (walk->sleeper && !sleeper_is_unmoved((int)walk->sleeper, walk->switches)) {
        walk->record.user_frames = 0;
        walk->record.ending = STACK_TRUNCATED;
    }

    size_t size = stack_record_used_size(&walk->record);
    const uint64_t *id = arena_copy(&unwinder->arena, &walk->id, sizeof walk->id);
    *table_slot(&unwinder->arena, &unwinder->finished, id, sizeof *id) =
        arena_copy(&unwinder->arena, &walk->record, size);
}

void unwinder_catch_up(Unwinder *unwinder) {
    if (!unwinder)
        return;
    ring_begin(&unwinder->ring);
    size_t size = 0;
    for (const uint8_t *sent; (sent = ring_next(&unwinder->ring, &size));) {
        uint64_t message = 0;
        memcpy(&message, sent, sizeof message);
        if (message == MESSAGE_WALK) {
            finish_walk(unwinder, sent, size);
        } else if (message == MESSAGE_FRAME) {
            take_note(unwinder, sent, size);
        } else {
            if (unwinder->page_count == MAX_WAITING_PAGES)
                drop_older_pages(unwinder);
            memcpy(&unwinder->pages[unwinder->page_count++], sent, sizeof(CopiedPage));
        }
    }
    ring_release(&unwinder->ring);
}

uint64_t unwinder_copy_count(Unwinder *unwinder) {
    unwinder_catch_up(unwinder);
    return unwinder ? unwinder->copy_count : 0;
}

// False when there is nothing more to wait for.
static bool read_on(Unwinder *unwinder, int *waits) {
    if (*waits == MAX_WAITS || !ring_begin(&unwinder->ring))
        return false;
    if ((*waits)++)
        clock_nap(MILLISECOND);
    unwinder_catch_up(unwinder);
    return true;
}

void unwinder_complete(Unwinder *unwinder, uint64_t id, StackRecord *record) {
    stack_cut_to_store(record);
    const void *finished = NULL;
    for (int waits = 0; unwinder && !(finished = table_find(&unwinder->finished, &id, sizeof id));)
        if (!read_on(unwinder, &waits))
            return;
    if (finished)
        memcpy(record, finished, stack_record_used_size(finished));
}

const FrameNames *unwinder_names(Unwinder *unwinder, ProcessImage image, uint64_t word) {
    for (int waits = 0;
         !frame_names_has(unwinder->names, image, word) && read_on(unwinder, &waits);)
        continue;
    return unwinder->names;
}

Strings unwinder_problems(const Unwinder *unwinder) {
    return unwinder ? spaces_problems(unwinder->spaces) : (Strings){0};
}

void unwinder_keep_stacks(Unwinder *unwinder, const Table *ids) {
    if (!unwinder)
        return;
    Arena arena = {0};
    Table kept = {0};
    for (size_t i = 0; i < unwinder->finished.capacity; i++) {
        const TableEntry *entry = &unwinder->finished.entries[i];
        if (entry->value && table_find(ids, entry->key, entry->key_size))
            *table_slot(&arena, &kept, arena_copy(&arena, entry->key, entry->key_size),
                        entry->key_size) =
                arena_copy(&arena, entry->value, stack_record_used_size(entry->value));
    }
    arena_free(&unwinder->arena);
    unwinder->arena = arena;
    unwinder->finished = kept;
    frame_names_tidy(unwinder->names, symbols_tracker(unwinder->symbols));
}

void unwinder_economize(Unwinder *unwinder) {
    if (unwinder)
        rule_table_economize(unwinder->table);
}
