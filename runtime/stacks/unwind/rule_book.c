#include "runtime/stacks/unwind/rule_book.h"

#include <bpf/bpf.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/table.h"
#include "base/text.h"
#include "runtime/stacks/unwind/cfi.h"

// Opening a file reads all of its .eh_frame, so the latest few stay open.
enum { OPEN_FILES = 16, SMALL_MEMORY = 6 << 20 };

// The map starts as zeros, which make its first rule RULE_ABSENT.
static const RuleRange NO_RULES = {0, 1};

typedef struct {
    uint64_t file_id, last_use;
    Cfi *cfi; // null if the file cannot be read
    CodeChunk name;
} RuleFile;

typedef struct {
    uint64_t file_id, chunk;
    RuleRange range;
} LoadedChunk;

struct RuleBook {
    uint32_t rule_room;
    UnwindRule *rules;
    const Map *chunks;
    uint32_t rule_count, preloaded_chunks;
    Arena arena;
    Table loaded; // a LoadedChunk by its first two members
    RuleFile files[OPEN_FILES];
    uint64_t uses;
    bool saves_memory;
};

RuleBook *rule_book_open(const Map *rules, const Map *chunks) {
    RuleBook *book = must_realloc(NULL, sizeof *book);
    *book = (RuleBook){.rules = (UnwindRule *)rules->memory,
                       .chunks = chunks,
                       .rule_room = rules->layout->value_size / RULE_BYTES,
                       .rule_count = NO_RULES.count};
    return book;
}

static void close_files(RuleBook *book) {
    for (size_t i = 0; i < OPEN_FILES; i++) {
        cfi_close(book->files[i].cfi);
        book->files[i] = (RuleFile){0};
    }
}

void rule_book_economize(RuleBook *book) {
    book->saves_memory = true;
    close_files(book);
}

void rule_book_close(RuleBook *book) {
    close_files(book);
    arena_free(&book->arena);
    free(book);
}

const UnwindRule *rule_book_rules(const RuleBook *book) {
    return book->rules;
}

static CodeChunk name_of(const ElfFile *file, bool is_vdso) {
    struct stat status = {0};
    if (!is_vdso)
        fstat(file->fd, &status);
    return (CodeChunk){(uint32_t)status.st_ino, (uint32_t)status.st_size,
                       (uint32_t)status.st_mtim.tv_sec, (uint32_t)status.st_mtim.tv_nsec, 0};
}

static void close_stale_files(RuleBook *book) {
    for (;;) {
        size_t memory = 0;
        RuleFile *stalest = NULL;
        for (RuleFile *known = book->files; known < book->files + OPEN_FILES; known++) {
            memory += known->cfi ? cfi_memory(known->cfi) : 0;
            if (known->cfi && (!stalest || known->last_use < stalest->last_use))
                stalest = known;
        }
        if (memory <= SMALL_MEMORY)
            return;
        cfi_close(stalest->cfi);
        *stalest = (RuleFile){0};
    }
}

static const RuleFile *open_file(RuleBook *book, MappedFile *file) {
    RuleFile *stalest = book->files;
    for (RuleFile *known = book->files; known < book->files + OPEN_FILES; known++) {
        if (known->cfi && known->file_id == mapped_file_id(file)) {
            known->last_use = ++book->uses;
            return known;
        }
        stalest = known->last_use < stalest->last_use ? known : stalest;
    }
    ElfFile elf;
    if (!mapped_file_open_elf(file, &elf))
        return NULL;
    CodeChunk name = name_of(&elf, equal(mapped_file_path(file), "[vdso]"));
    if (book->saves_memory)
        close_stale_files(book);
    cfi_close(stalest->cfi);
    *stalest = (RuleFile){mapped_file_id(file), ++book->uses, cfi_open(elf), name};
    return stalest;
}

bool rule_book_name_file(RuleBook *book, MappedFile *file, CodeChunk *name) {
    const RuleFile *open = open_file(book, file);
    if (open)
        *name = open->name;
    return open != NULL;
}

// Whatever is still in use comes back as it came the first time.
static void start_afresh(RuleBook *book) {
    map_each(book->chunks, 1, true, NULL, NULL);
    wait_for_runs_in_flight();
    arena_free(&book->arena);
    book->loaded = (Table){0};
    book->rule_count = NO_RULES.count;
    book->preloaded_chunks = 0;
}

void rule_book_publish(RuleBook *book, const CodeChunk *name, RuleRange range) {
    bpf_map_update_elem(book->chunks->fd, name, range.count ? &range : &NO_RULES, BPF_ANY);
}

RuleRange rule_book_load(RuleBook *book, MappedFile *file, uint64_t chunk) {
    LoadedChunk wanted = {.file_id = mapped_file_id(file), .chunk = chunk};
    const size_t key_size = offsetof(LoadedChunk, range);
    const LoadedChunk *known = table_find(&book->loaded, &wanted, key_size);
    if (known)
        return known->range;
    const RuleFile *open = open_file(book, file);
    if (!open)
        return (RuleRange){0};
    // A chunk may go by two names.
    if (book->rule_count > book->rule_room - CHUNK_BYTES ||
        book->loaded.count + book->preloaded_chunks >= MAX_CHUNKS / 2)
        start_afresh(book);
    wanted.range = (RuleRange){book->rule_count,
                               cfi_read_chunk(open->cfi, chunk, book->rules + book->rule_count)};
    book->rule_count += wanted.range.count;
    LoadedChunk *kept = arena_copy(&book->arena, &wanted, sizeof wanted);
    *table_slot(&book->arena, &book->loaded, kept, key_size) = kept;
    CodeChunk name = open->name;
    name.chunk = chunk;
    rule_book_publish(book, &name, wanted.range);
    return wanted.range;
}

static bool has_room_to_preload(const RuleBook *book) {
    return book->rule_count < book->rule_room / 2 && book->preloaded_chunks < MAX_CHUNKS / 4;
}

void rule_book_preload(RuleBook *book, ElfFile file, bool is_vdso) {
    CodeChunk name = name_of(&file, is_vdso);
    Cfi *cfi = cfi_open(file);
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file.elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X))
            continue;
        uint64_t end = segment.p_offset + segment.p_filesz;
        for (name.chunk = segment.p_offset / CHUNK_BYTES;
             name.chunk * CHUNK_BYTES < end && has_room_to_preload(book); name.chunk++) {
            RuleRange range = {book->rule_count,
                               cfi_read_chunk(cfi, name.chunk, book->rules + book->rule_count)};
            book->rule_count += range.count;
            book->preloaded_chunks++;
            rule_book_publish(book, &name, range);
        }
    }
    cfi_close(cfi);
}
