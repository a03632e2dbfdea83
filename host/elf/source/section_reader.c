// A compressed section is one stream, which can only be read forwards. So that going back is cheap,
// the first pass leaves checkpoints: packed copies of zlib's state, or the starts of zstd's frames.
// zstd's state is too large to copy, so the pieces of a long frame are packed again one by one.
#include "host/elf/source/section_reader.h"

#include <stdalign.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "base/table.h"
#include "base/text.h"
#include "host/elf/source/cursor.h"

enum {
    INPUT_SIZE = 16 << 10,
    LEAST_SPACING = 128 << 10,
    MAX_ZLIB_STATES = 320,
    ZLIB_HEAP_SIZE = 48 << 10, // for a window of 32 KiB, and its tables
    SHORT_FRAME = 1 << 20,
    MAX_REPACKED_BYTES = 8 << 20,
    MAX_WINDOW_BITS = 23, // what zstd uses up to level 19
    COMPRESS_ZSTD = 2,    // ELFCOMPRESS_ZSTD, which older headers lack
};

// zlib allocates from here, so that putting these bytes back takes it back in the stream.
typedef struct {
    z_stream stream;
    size_t heap_used;
    alignas(max_align_t) uint8_t heap[ZLIB_HEAP_SIZE];
} ZlibState;

typedef struct {
    uint64_t consumed, produced;
    ByteCursor packed_state; // a checkpoint's, with zlib
} StreamPlace;

struct Inflater {
    Arena *arena;
    StreamPlace now;
    ZlibState *zlib; // one of these two is null
    ZSTD_DCtx *zstd;
    VEC(StreamPlace) checkpoints;
    Table repacked; // a piece's start, to a ByteCursor
    size_t repacked_bytes;
};

static void *zlib_allocate(void *opaque, uInt count, uInt each) {
    ZlibState *state = opaque;
    size_t size = round_up((uint64_t)count * each, alignof(max_align_t));
    if (size > ZLIB_HEAP_SIZE - state->heap_used)
        return NULL;
    state->heap_used += size;
    return state->heap + state->heap_used - size;
}

static void zlib_release(void *opaque, void *memory) {
    (void)opaque, (void)memory;
}

// Empty if it fails.
static ByteCursor pack(Arena *arena, const void *bytes, size_t size) {
    uint8_t packed[ZSTD_COMPRESSBOUND(sizeof(ZlibState))];
    size = ZSTD_compress(packed, sizeof packed, bytes, size, 1);
    return ZSTD_isError(size) ? (ByteCursor){0}
                              : (ByteCursor){arena_copy(arena, packed, size), size};
}

static bool unpack(ByteCursor packed, void *room, size_t size) {
    return packed.at && !ZSTD_isError(ZSTD_decompress(room, size, packed.at, packed.left));
}

static void add_checkpoint(Inflater *inflater) {
    StreamPlace place = inflater->now;
    if (inflater->zlib)
        place.packed_state = pack(inflater->arena, inflater->zlib, sizeof(ZlibState));
    vec_push(inflater->arena, &inflater->checkpoints, place);
}

static void close_zstd(void *context) {
    ZSTD_freeDCtx(context);
}

static bool start_inflater(Arena *arena, SectionReader *reader, uint64_t type) {
    Inflater *inflater = reader->inflater = arena_make(arena, Inflater, .arena = arena);
    if (type == ELFCOMPRESS_ZLIB) {
        ZlibState *zlib = inflater->zlib = arena_new(arena, ZlibState);
        zlib->stream = (z_stream){.zalloc = zlib_allocate, .zfree = zlib_release, .opaque = zlib};
        // The checksum comes at the end, long after the pieces have been used.
        if (inflateInit(&zlib->stream) != Z_OK || inflateValidate(&zlib->stream, false) != Z_OK)
            return false;
    } else {
        inflater->zstd = type == COMPRESS_ZSTD ? ZSTD_createDCtx() : NULL;
        if (!inflater->zstd)
            return false;
        arena_on_free(arena, close_zstd, inflater->zstd);
        ZSTD_DCtx_setParameter(inflater->zstd, ZSTD_d_windowLogMax, MAX_WINDOW_BITS);
    }
    add_checkpoint(inflater);
    return true;
}

bool section_reader_open(Arena *arena, const ElfFile *file, const char *name,
                         SectionReader *reader) {
    GElf_Shdr header;
    bool is_standard =
        elf_section_named(file->elf, arena_printf(arena, ".debug_%s", name), &header);
    if ((!is_standard &&
         !elf_section_named(file->elf, arena_printf(arena, ".zdebug_%s", name), &header)) ||
        header.sh_type == SHT_NOBITS)
        return false;
    *reader = (SectionReader){file->fd, header.sh_offset, header.sh_size, header.sh_size, NULL};
    if (is_standard && !(header.sh_flags & SHF_COMPRESSED))
        return true;
    CompressedSection compressed;
    if (!elf_section_is_compressed(file, &header, &compressed) ||
        compressed.header_size > header.sh_size)
        return false;
    reader->offset += compressed.header_size;
    reader->stored_size -= compressed.header_size;
    reader->size = compressed.size;
    return start_inflater(arena, reader, compressed.type);
}

static uint64_t smaller(uint64_t left, uint64_t right) {
    return left < right ? left : right;
}

// Moves both buffers on. True at the end of a frame of zstd's.
static bool inflate_some(Inflater *inflater, ZSTD_inBuffer *in, ZSTD_outBuffer *out) {
    if (inflater->zstd)
        return ZSTD_decompressStream(inflater->zstd, out, in) == 0;
    z_stream *zlib = &inflater->zlib->stream;
    zlib->next_in = (Bytef *)in->src;
    zlib->avail_in = (uInt)in->size;
    zlib->next_out = (Bytef *)out->dst + out->pos;
    zlib->avail_out = (uInt)(out->size - out->pos);
    inflate(zlib, Z_NO_FLUSH);
    in->pos = in->size - zlib->avail_in;
    out->pos = out->size - zlib->avail_out;
    return false;
}

static void repack(Inflater *inflater, uint64_t start, const ZSTD_outBuffer *piece) {
    if (inflater->repacked_bytes > MAX_REPACKED_BYTES ||
        table_find(&inflater->repacked, &start, sizeof start))
        return;
    Arena *arena = inflater->arena;
    ByteCursor packed = pack(arena, piece->dst, piece->pos);
    inflater->repacked_bytes += packed.left;
    table_put(arena, &inflater->repacked, &start, sizeof start, arena_dup(arena, &packed));
}

static bool inflate_next_piece(SectionReader *reader, uint8_t *piece) {
    Inflater *inflater = reader->inflater;
    StreamPlace *now = &inflater->now;
    uint64_t start = now->produced;
    ZSTD_outBuffer out = {piece, smaller(SECTION_PIECE, reader->size - start), 0};
    bool ends_frame = false;
    while (out.pos < out.size) {
        uint8_t input[INPUT_SIZE];
        ssize_t got =
            pread(reader->fd, input, smaller(INPUT_SIZE, reader->stored_size - now->consumed),
                  (off_t)(reader->offset + now->consumed));
        ZSTD_inBuffer in = {input, got > 0 ? (size_t)got : 0, 0};
        size_t before = out.pos;
        ends_frame = inflate_some(inflater, &in, &out);
        now->consumed += in.pos;
        if (!in.pos && out.pos == before)
            return false;
    }
    now->produced += out.pos;
    uint64_t last = vec_last(&inflater->checkpoints).produced;
    uint64_t run = now->produced > last ? now->produced - last : 0;
    if (inflater->zstd && run > SHORT_FRAME)
        repack(inflater, start, &out);
    bool is_due = inflater->zstd ? ends_frame && run
                                 : run >= LEAST_SPACING && run >= reader->size / MAX_ZLIB_STATES;
    if (is_due)
        add_checkpoint(inflater);
    return true;
}

static bool move_to(Inflater *inflater, const StreamPlace *place) {
    inflater->now = *place;
    return inflater->zlib ? unpack(place->packed_state, inflater->zlib, sizeof(ZlibState))
                          : !ZSTD_isError(ZSTD_DCtx_reset(inflater->zstd, ZSTD_reset_session_only));
}

static bool inflate_piece(SectionReader *reader, uint64_t start, uint8_t *piece, Effort *effort) {
    Inflater *inflater = reader->inflater;
    const ByteCursor *packed = table_find(&inflater->repacked, &start, sizeof start);
    if (packed)
        return unpack(*packed, piece, SECTION_PIECE);
    size_t passed = vec_bisect(place, &inflater->checkpoints, place->produced <= start);
    const StreamPlace *nearest = &inflater->checkpoints.items[passed - 1];
    if ((inflater->now.produced > start || inflater->now.produced < nearest->produced) &&
        !move_to(inflater, nearest))
        return false;
    uint64_t cost = start - inflater->now.produced + SECTION_PIECE;
    if (cost > effort->inflatable)
        return effort_stop(effort, EFFORT_TOO_COMPRESSED);
    effort->inflatable -= cost;
    while (inflater->now.produced <= start)
        if (!inflate_next_piece(reader, piece))
            return false;
    return true;
}

bool section_reader_read(SectionReader *reader, uint64_t start, uint8_t *piece, Effort *effort) {
    size_t size = smaller(SECTION_PIECE, reader->size - start);
    bool is_read = reader->inflater ? inflate_piece(reader, start, piece, effort)
                                    : pread(reader->fd, piece, size,
                                            (off_t)(reader->offset + start)) == (ssize_t)size;
    return is_read || effort_stop(effort, EFFORT_DAMAGED);
}

size_t section_reader_memory(const SectionReader *reader) {
    return reader->inflater ? ZSTD_sizeof_DCtx(reader->inflater->zstd) : 0;
}
