#include "host/elf/go_module.h"

#include <stdlib.h>
#include <unistd.h>

#include "host/arch/arch.h"

#define MAGIC_OF_1_18 0xfffffff0
#define MAGIC_OF_1_20 0xfffffff1

enum { MAX_DATA_BYTES = 64 << 20, MAX_RELOCATIONS = 1 << 23, MAX_CANDIDATES = 64 };
enum { MAX_SEGMENTS = 64, MAX_FUNCTIONS = 1 << 21, WORD = sizeof(uint64_t) };

// The words of a moduledata. A slice takes three: an address, a length and a capacity.
enum {
    AT_HEADER = 0,
    AT_NAMES = 1,
    AT_UNIT_PATHS = 4,
    AT_PATHS = 7,
    AT_RUNS = 10,
    AT_FUNCTIONS = 13,
    AT_INDEX = 16,
    AT_LAST_ADDRESS = 21,
    AT_TEXT = 22,
    AT_TYPES = 37,
    AT_EXTRAS_IN_1_18 = 38,
    AT_EXTRAS_IN_1_20 = 40,
    AT_EXTRAS = 43,
    MODULE_WORDS,
};

typedef struct {
    uint32_t magic;
    uint8_t padding[2], instruction_unit, pointer_size;
    uint64_t function_count, path_count, text, names_offset;
} GoHeader;

// From the address to the end of its segment; empty if the file does not hold it.
static FilePart part_from(const ElfFile *file, uint64_t address) {
    GElf_Phdr segment;
    for (int i = 0; i < MAX_SEGMENTS && gelf_getphdr(file->elf, i, &segment); i++) {
        uint64_t within = address - segment.p_vaddr;
        if (segment.p_type == PT_LOAD && within < segment.p_filesz)
            return (FilePart){segment.p_offset + within, segment.p_filesz - within};
    }
    return (FilePart){0};
}

static bool find_part(const ElfFile *file, uint64_t address, uint64_t size, FilePart *part) {
    FilePart rest = part_from(file, address);
    *part = (FilePart){rest.offset, size};
    return size <= rest.size && size <= UINT32_MAX;
}

static bool find_slice(const ElfFile *file, const uint64_t *slice, size_t item, FilePart *part) {
    return slice[1] <= UINT32_MAX && find_part(file, slice[0], slice[1] * item, part);
}

// The names follow the header.
static bool may_be_module(const uint64_t *words) {
    enum { LARGEST_HEADER = 256 };
    return words[AT_NAMES] - words[AT_HEADER] - sizeof(GoHeader) < LARGEST_HEADER &&
           words[AT_NAMES + 1] == words[AT_NAMES + 2] &&
           words[AT_UNIT_PATHS] - words[AT_NAMES] - words[AT_NAMES + 1] < LARGEST_HEADER &&
           words[AT_INDEX + 1] && words[AT_INDEX + 1] == words[AT_INDEX + 2];
}

// 1.27 has the same magic number. Between the start of the types and their end, it adds a length.
static size_t place_of_extras(const GoModule *module, const uint64_t *words) {
    if (module->is_before_1_20)
        return AT_EXTRAS_IN_1_18;
    uint64_t start = words[AT_TYPES], length = words[AT_TYPES + 1], end = words[AT_TYPES + 2];
    return start < end && length <= end - start ? AT_EXTRAS : AT_EXTRAS_IN_1_20;
}

static bool read_module(const ElfFile *file, const uint64_t *words, GoModule *module) {
    GoHeader header;
    FilePart place;
    if (!find_part(file, words[AT_HEADER], sizeof header, &place) ||
        pread(file->fd, &header, sizeof header, (off_t)place.offset) != sizeof header ||
        (header.magic != MAGIC_OF_1_18 && header.magic != MAGIC_OF_1_20) ||
        header.instruction_unit != arch_native()->instruction_alignment ||
        header.pointer_size != WORD || header.names_offset != words[AT_NAMES] - words[AT_HEADER] ||
        header.function_count > MAX_FUNCTIONS || header.function_count + 1 != words[AT_INDEX + 1])
        return false;
    *module =
        (GoModule){header.magic == MAGIC_OF_1_18, header.function_count, .text = words[AT_TEXT]};
    // A later release may move this member again. The read-only data come before it.
    const uint64_t *extras = &words[place_of_extras(module, words)];
    if (extras[-1] <= *extras && part_from(file, extras[-1]).size)
        module->extras = part_from(file, *extras);
    return find_part(file, module->text, words[AT_LAST_ADDRESS] - module->text, &module->code) &&
           find_slice(file, words + AT_INDEX, 2 * sizeof(uint32_t), &module->index) &&
           find_slice(file, words + AT_FUNCTIONS, 1, &module->functions) &&
           find_slice(file, words + AT_RUNS, 1, &module->runs) &&
           find_slice(file, words + AT_NAMES, 1, &module->names) &&
           find_slice(file, words + AT_PATHS, 1, &module->paths) &&
           find_slice(file, words + AT_UNIT_PATHS, sizeof(uint32_t), &module->unit_paths);
}

static bool search_words(const ElfFile *file, const uint64_t *words, size_t count,
                         GoModule *module) {
    for (size_t i = 0, tried = 0; i + MODULE_WORDS <= count && tried < MAX_CANDIDATES; i++) {
        if (!may_be_module(words + i))
            continue;
        if (read_module(file, words + i, module))
            return true;
        tried++;
    }
    return false;
}

// Some linkers leave a position-independent file's pointers as zeros, for the loader to fill.
static void relocate(const ElfFile *file, uint64_t address, uint64_t *words, size_t count) {
    GElf_Shdr header;
    if (!elf_section_named(file->elf, ".rela.dyn", &header))
        return;
    Elf64_Rela batch[512];
    for (uint64_t done = 0; done < header.sh_size && done < MAX_RELOCATIONS * sizeof *batch;
         done += sizeof batch) {
        uint64_t left = header.sh_size - done;
        ssize_t size = pread(file->fd, batch, left < sizeof batch ? left : sizeof batch,
                             (off_t)(header.sh_offset + done));
        for (ssize_t i = 0; i < size / (ssize_t)sizeof *batch; i++)
            if (ELF64_R_TYPE(batch[i].r_info) == arch_native()->relocations.relative &&
                (batch[i].r_offset - address) / WORD < count)
                words[(batch[i].r_offset - address) / WORD] = (uint64_t)batch[i].r_addend;
    }
}

bool go_module_find(const ElfFile *file, GoModule *module) {
    GElf_Shdr header;
    // From 1.26 it has a section to itself.
    if ((!elf_section_named(file->elf, ".go.module", &header) &&
         !elf_section_named(file->elf, ".noptrdata", &header)) ||
        header.sh_size < WORD)
        return false;
    size_t room = header.sh_size < MAX_DATA_BYTES ? header.sh_size : MAX_DATA_BYTES;
    uint64_t *words = must_realloc(NULL, room);
    ssize_t size = pread(file->fd, words, room, (off_t)header.sh_offset);
    size_t count = size > 0 ? (size_t)size / WORD : 0;
    bool is_found = search_words(file, words, count, module);
    if (!is_found) {
        relocate(file, header.sh_addr, words, count);
        is_found = search_words(file, words, count, module);
    }
    free(words);
    return is_found;
}
