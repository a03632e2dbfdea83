#include "runtime/stacks/symbols/remapped.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"

enum { HUGE_PAGE = 2 << 20, PAGE = 4096, MAX_SEGMENTS = 256, COMPARED_BYTES = 256 };

bool remapped_may_be(const Region *region) {
    return region->inode
               ? region_is_shared_memory(region) || starts_with(region->name, "/anon_hugepage")
               : region->name[0] != '[' || starts_with(region->name, "[anon");
}

// Its bytes may not be there yet, so they cannot be compared. But generated code can only be where
// a file's was once that has been unloaded, and a program, which is mapped first, never is.
bool remapped_over(const Image *image, const Region *region, Mapping *mapping) {
    const Mapping *old = mappings_find(&image->mappings, region->start, mapping->mapped).mapping;
    if (!old || !old->file)
        return false;
    bool is_huge = (region->start | region->end) % HUGE_PAGE == 0 && region->end <= old->end;
    if (!is_huge && old->file != image->mappings.items[0].file)
        return false;
    mapping->offset = old->offset + (region->start - old->start);
    mapping->file = mapped_file_retain(old->file);
    return true;
}

static bool has_bytes_of(int thread, uint64_t address, int fd, uint64_t offset) {
    uint8_t ours[COMPARED_BYTES], theirs[COMPARED_BYTES];
    return pread(fd, ours, sizeof ours, (off_t)offset) == sizeof ours &&
           process_read_memory(thread, address, theirs, sizeof theirs) &&
           memcmp(ours, theirs, sizeof ours) == 0;
}

// `bias` leads from an address as linked to one in the process.
static bool is_code_at(int thread, const ElfFile *file, uint64_t bias, Mapping *mapping) {
    GElf_Phdr code;
    for (int i = 0; i < MAX_SEGMENTS && gelf_getphdr(file->elf, i, &code); i++) {
        uint64_t start = code.p_vaddr + bias,
                 first = start > mapping->start ? start : mapping->start;
        if (code.p_type == PT_LOAD && (code.p_flags & PF_X) && first < start + code.p_filesz &&
            first < mapping->end &&
            has_bytes_of(thread, first, file->fd, first - start + code.p_offset)) {
            mapping->offset = mapping->start - start + code.p_offset;
            return true;
        }
    }
    return false;
}

// Two segments may share a page of the file, so each that has the neighbour's first one is tried.
bool remapped_beside(int thread, const Region *neighbour, Mapping *mapping) {
    ElfFile file;
    if (!mapping->file || !mapped_file_open_elf(mapping->file, &file))
        return false;
    bool is_found = false;
    GElf_Phdr segment;
    for (int i = 0; !is_found && i < MAX_SEGMENTS && gelf_getphdr(file.elf, i, &segment); i++)
        is_found =
            segment.p_type == PT_LOAD && neighbour->offset >= segment.p_offset / PAGE * PAGE &&
            neighbour->offset < segment.p_offset + segment.p_filesz &&
            is_code_at(thread, &file,
                       neighbour->start - neighbour->offset + segment.p_offset - segment.p_vaddr,
                       mapping);
    elf_file_close(&file);
    return is_found;
}
