#include "runtime/stacks/unwind/rule_table.h"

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

struct RuleTable {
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

RuleTable *rule_table_open(const Map *rules, const Map *chunks) {
    RuleTable *table = must_realloc(NULL, sizeof *table);
    *table = (RuleTable){.rules = (UnwindRule *)rules->memory,
                         .chunks = chunks,
                         .rule_room = rules->layout->value_size / RULE_BYTES,
                         .rule_count = NO_RULES.count};
    return table;
}

static void close_files(RuleTable *table) {
    for (size_t i = 0; i < OPEN_FILES; i++) {
        cfi_close(table->files[i].cfi);
        table->files[i] = (RuleFile){0};
    }
}

void rule_table_economize(RuleTable *table) {
    table->saves_memory = true;
    close_files(table);
}

void rule_table_close(RuleTable *table) {
    close_files(table);
    arena_free(&table->arena);
    free(table);
}

const UnwindRule *rule_table_rules(const RuleTable *table) {
    return table->rules;
}

static CodeChunk name_of(const ElfFile *file, bool is_vdso) {
    struct stat status = {0};
    if (!is_vdso)
        fstat(file->fd, &status);
    return (CodeChunk){(uint32_t)status.st_ino, (uint32_t)status.st_size,
                       (uint32_t)status.st_mtim.tv_sec, (uint32_t)status.st_mtim.tv_nsec, 0};
}

static void close_stale_files(RuleTable *table) {
    for (;;) {
        size_t memory = 0;
        RuleFile *stalest = NULL;
        for (RuleFile *known = table->files; known < table->files + OPEN_FILES; known++) {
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

static const RuleFile *open_file(RuleTable *table, MappedFile *file) {
    RuleFile *stalest = table->files;
    for (RuleFile *known = table->files; known < table->files + OPEN_FILES; known++) {
        if (known->cfi && known->file_id == mapped_file_id(file)) {
            known->last_use = ++table->uses;
            return known;
        }
        stalest = known->last_use < stalest->last_use ? known : stalest;
    }
    ElfFile elf;
    if (!mapped_file_open_elf(file, &elf))
        return NULL;
    CodeChunk name = name_of(&elf, equal(mapped_file_path(file), "[vdso]"));
    if (table->saves_memory)
        close_stale_files(table);
    cfi_close(stalest->cfi);
    *stalest = (RuleFile){mapped_file_id(file), ++table->uses, cfi_open(elf), name};
    return stalest;
}

bool rule_table_name_file(RuleTable *table, MappedFile *file, CodeChunk *name) {
    const RuleFile *open = open_file(table, file);
    if (open)
        *name = open->name;
    return open != NULL;
}

// Whatever is still in use comes back as it came the first time.
static void start_afresh(RuleTable *table) {
    map_each(table->chunks, 1, true, NULL, NULL);
    wait_for_runs_in_flight();
    arena_free(&table->arena);
    table->loaded = (Table){0};
    table->rule_count = NO_RULES.count;
    table->preloaded_chunks = 0;
}

void rule_table_publish(RuleTable *table, const CodeChunk *name, RuleRange range) {
    bpf_map_update_elem(table->chunks->fd, name, range.count ? &range : &NO_RULES, BPF_ANY);
}

RuleRange rule_table_load(RuleTable *table, MappedFile *file, uint64_t chunk) {
    LoadedChunk wanted = {.file_id = mapped_file_id(file), .chunk = chunk};
    const size_t key_size = offsetof(LoadedChunk, range);
    const LoadedChunk *known = table_find(&table->loaded, &wanted, key_size);
    if (known)
        return known->range;
    const RuleFile *open = open_file(table, file);
    if (!open)
        return (RuleRange){0};
    // A chunk may go by two names.
    if (table->rule_count > table->rule_room - CHUNK_BYTES ||
        table->loaded.count + table->preloaded_chunks >= MAX_CHUNKS / 2)
        start_afresh(table);
    wanted.range = (RuleRange){table->rule_count,
                               cfi_read_chunk(open->cfi, chunk, table->rules + table->rule_count)};
    table->rule_count += wanted.range.count;
    LoadedChunk *kept = arena_copy(&table->arena, &wanted, sizeof wanted);
    *table_slot(&table->arena, &table->loaded, kept, key_size) = kept;
    CodeChunk name = open->name;
    name.chunk = chunk;
    rule_table_publish(table, &name, wanted.range);
    return wanted.range;
}

static bool has_room_to_preload(const RuleTable *table) {
    return table->rule_count < table->rule_room / 2 && table->preloaded_chunks < MAX_CHUNKS / 4;
}

void rule_table_preload(RuleTable *table, ElfFile file, bool is_vdso) {
    CodeChunk name = name_of(&file, is_vdso);
    Cfi *cfi = cfi_open(file);
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file.elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X))
            continue;
        uint64_t end = segment.p_offset + segment.p_filesz;
        for (name.chunk = segment.p_offset / CHUNK_BYTES;
             name.chunk * CHUNK_BYTES < end && has_room_to_preload(table); name.chunk++) {
            RuleRange range = {table->rule_count,
                               cfi_read_chunk(cfi, name.chunk, table->rules + table->rule_count)};
            table->rule_count += range.count;
            table->preloaded_chunks++;
            rule_table_publish(table, &name, range);
        }
    }
    cfi_close(cfi);
}
