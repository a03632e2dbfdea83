// Reads the notes that <sys/sdt.h> leaves for each USDT probe.
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "host/elf/binary_file.h"
#include "host/elf/usdt_operand.h"

#define NOTE_OWNER "stapsdt"

enum { NOTE_TYPE = 3 };

typedef struct {
    struct {
        uint64_t site, base, semaphore;
    } addresses;
    const char *provider, *name, *arguments;
} Note;

// Three addresses, then three strings.
static bool parse_note(const char *bytes, size_t size, Note *note) {
    if (size < sizeof note->addresses)
        return false;
    memcpy(&note->addresses, bytes, sizeof note->addresses);
    const char *at = bytes + sizeof note->addresses, *end = bytes + size;
    const char **strings[] = {&note->provider, &note->name, &note->arguments};
    for (size_t i = 0; i < COUNT_OF(strings); i++) {
        const char *nul = memchr(at, '\0', (size_t)(end - at));
        if (!nul)
            return false;
        *strings[i] = at;
        at = nul + 1;
    }
    return true;
}

// Spaces part the arguments, except inside brackets.
static size_t argument_length(const char *text) {
    size_t length = 0;
    for (int depth = 0; text[length] && (text[length] != ' ' || depth > 0); length++)
        depth += (strchr("([", text[length]) != NULL) - (strchr(")]", text[length]) != NULL);
    return length;
}

// lld and mold let two writable segments share a page of the file. The kernel takes the first that
// it sees mapped, before the loader has made that one read-only.
static bool is_mapped_earlier(const Binary *binary, uint64_t address, uint64_t file_offset) {
    uint64_t page = (uint64_t)getpagesize();
    return vec_any(segment, &binary->segments,
                   segment->p_flags & PF_W && segment->p_vaddr + segment->p_memsz <= address &&
                       file_offset >= (segment->p_offset & -page) &&
                       file_offset < round_up(segment->p_offset + segment->p_filesz, page));
}

static void add_site(Binary *binary, const Note *note, UsdtSites *sites) {
    // Prelinking moves a file's sections and leaves its notes alone.
    GElf_Shdr base;
    bool has_base =
        note->addresses.base && elf_section_named(binary->file.elf, ".stapsdt.base", &base);
    uint64_t moved_by = has_base ? base.sh_addr - note->addresses.base : 0;
    uint64_t address = note->addresses.site + moved_by;
    UsdtSite site = {.provider = note->provider, .name = note->name, .address = address};
    // The note of a function that the linker dropped points at nothing.
    if (!note->addresses.site || !binary_file_offset(binary, address, &site.file_offset))
        return;
    uint64_t semaphore = note->addresses.semaphore + moved_by;
    if (note->addresses.semaphore && binary_file_offset(binary, semaphore, &site.semaphore_offset))
        site.is_semaphore_mapped_twice =
            is_mapped_earlier(binary, semaphore, site.semaphore_offset);
    for (const char *at = note->arguments; *(at += strspn(at, " "));) {
        size_t length = argument_length(at);
        const char *text = arena_strndup(binary->arena, at, length);
        vec_push(binary->arena, &site.arguments, usdt_operand_decode(binary, address, text));
        at += length;
    }
    vec_push(binary->arena, sites, site);
}

UsdtSites binary_usdt_sites(Binary *binary, const char *provider, const char *name) {
    UsdtSites sites = {0};
    Elf_Data *data = elf_getdata(elf_section_named(binary->file.elf, ".note.stapsdt", NULL), NULL);
    if (!data || !data->d_buf)
        return sites;
    const char *bytes = data->d_buf;
    GElf_Nhdr header;
    size_t owner = 0, body = 0;
    for (size_t at = 0; (at = gelf_getnote(data, at, &header, &owner, &body));) {
        Note note;
        if (header.n_type == NOTE_TYPE && header.n_namesz == sizeof NOTE_OWNER &&
            memcmp(bytes + owner, NOTE_OWNER, sizeof NOTE_OWNER) == 0 &&
            parse_note(bytes + body, header.n_descsz, &note) &&
            wildcard_match(provider, note.provider) && wildcard_match(name, note.name))
            add_site(binary, &note, &sites);
    }
    return sites;
}
