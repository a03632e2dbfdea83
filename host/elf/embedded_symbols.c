#include "host/elf/embedded_symbols.h"

#include <lzma.h>
#include <sys/mman.h>
#include <unistd.h>

// xz's strongest level asks for 65 MiB, and touches only as much of it as it writes out.
enum { MAX_EMBEDDED_BYTES = 64 << 20, MAX_DECODER_BYTES = 80 << 20, CHUNK_SIZE = 32 << 10 };

static bool unpack(const ElfFile *file, const GElf_Shdr *section, int out) {
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret status = lzma_stream_decoder(&stream, MAX_DECODER_BYTES, 0);
    while (status == LZMA_OK && stream.total_in <= section->sh_size &&
           stream.total_out <= MAX_EMBEDDED_BYTES) {
        uint8_t input[CHUNK_SIZE], output[CHUNK_SIZE];
        ssize_t got =
            pread(file->fd, input, sizeof input, (off_t)(section->sh_offset + stream.total_in));
        stream.next_in = input;
        stream.avail_in = got > 0 ? (size_t)got : 0;
        stream.next_out = output;
        stream.avail_out = sizeof output;
        status = lzma_code(&stream, LZMA_RUN);
        size_t size = sizeof output - stream.avail_out;
        if (write(out, output, size) != (ssize_t)size)
            status = LZMA_MEM_ERROR;
    }
    lzma_end(&stream);
    return status == LZMA_STREAM_END;
}

bool embedded_symbols_open(const ElfFile *file, ElfFile *embedded) {
    *embedded = (ElfFile){0};
    GElf_Shdr section;
    if (!elf_section_named(file->elf, ".gnu_debugdata", &section) || section.sh_type == SHT_NOBITS)
        return false;
    int fd = memfd_create("embedded symbols", MFD_CLOEXEC);
    if (fd < 0 || unpack(file, &section, fd))
        return elf_file_adopt(embedded, fd);
    close(fd);
    return false;
}
