#include "runtime/load/line_info.h"

#include <linux/bpf.h>
#include <linux/btf.h>
#include <string.h>

// Offsets in the header of .BTF.ext. The others that it holds count from its end.
enum { HEADER_LENGTH_AT = 4, LINES_OFFSET_AT = 16, LINES_LENGTH_AT = 20, WORD = sizeof(uint32_t) };

// Zero beyond the end.
static uint32_t word_at(SectionBytes section, uint64_t offset) {
    uint32_t word = 0;
    if (offset + sizeof word <= section.size)
        memcpy(&word, section.bytes + offset, sizeof word);
    return word;
}

static bool is_named(SectionBytes btf, uint32_t name_offset, const char *name) {
    uint64_t at = (uint64_t)word_at(btf, offsetof(struct btf_header, hdr_len)) +
                  word_at(btf, offsetof(struct btf_header, str_off)) + name_offset;
    size_t size = strlen(name) + 1;
    return at + size <= btf.size && memcmp(btf.bytes + at, name, size) == 0;
}

uint32_t line_info_find(SectionBytes btf, SectionBytes extension, const char *section,
                        uint32_t first, uint32_t last) {
    uint64_t at = word_at(extension, HEADER_LENGTH_AT);
    at += word_at(extension, LINES_OFFSET_AT);
    uint64_t end = at + word_at(extension, LINES_LENGTH_AT);
    uint32_t record_size = word_at(extension, at), found = 0;
    for (at += WORD; at < end && record_size;) {
        bool is_wanted = is_named(btf, word_at(extension, at), section);
        uint32_t count = word_at(extension, at + WORD);
        at += 2 * WORD;
        for (uint32_t i = 0; i < count && at < end; i++, at += record_size) {
            uint32_t offset = word_at(extension, at + offsetof(struct bpf_line_info, insn_off));
            uint32_t line = BPF_LINE_INFO_LINE_NUM(
                word_at(extension, at + offsetof(struct bpf_line_info, line_col)));
            if (is_wanted && line && offset >= first && offset <= last)
                found = line;
        }
    }
    return found;
}
