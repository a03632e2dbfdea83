// pprof's format: results by stack, added up over the run. Each column is one type of sample.
#include <inttypes.h>
#include <math.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/numbers.h"
#include "results/formats/drawings.h"
#include "results/formats/pprof/profile.h"
#include "results/model/plain.h"

typedef struct {
    Bytes key;            // as the fields of a Sample
    long double *amounts; // one for each column
    long double repeated; // what a map that was not cleared will show again
} ProfileSample;

typedef struct {
    const char *name; // null for a column that does not add up
    Unit unit;
    long double total; // of the samples that have been written
} ProfileColumn;

// One query or map.
typedef struct {
    Result source; // only what results_share_source() compares
    VEC(ProfileColumn) columns;
    VEC(ProfileSample *) samples;
    Table samples_by_key;
    uint64_t omitted;
} ProfilePart;

typedef struct {
    Profile profile;
    VEC(ProfilePart *) parts;
    uint64_t start;
} ProfileFile;

static void add_comment(Profile *profile, const char *comment) {
    protobuf_add_number(&profile->message, PROFILE_COMMENT, profile_string(profile, comment));
}

static ProfileFile *file_of(Page *page) {
    if (!page->memory) {
        page->memory = arena_new(page->lasting, ProfileFile);
        profile_open(&((ProfileFile *)page->memory)->profile, page->lasting);
    }
    return page->memory;
}

static void add_start(Page *page, const RunStart *start) {
    file_of(page)->start = start->start;
}

// Samples are whole numbers, so a rate is given as what it counted.
static long double seconds_in(const Result *result, size_t column) {
    bool is_rate = formula_has_rate(result->columns[column].formula) && !result->is_difference;
    return is_rate ? (long double)result->duration / NANOSECONDS_PER_SECOND : 0;
}

static ProfileColumn column_of(Arena *arena, const Result *result, size_t index) {
    const PlanColumn *column = &result->columns[index];
    if (!result_has_flame(result, index))
        return (ProfileColumn){0};
    if (seconds_in(result, index) == 0)
        return (ProfileColumn){arena_strdup(arena, column->name), .unit = column->unit};
    return (ProfileColumn){arena_printf(arena, "%s * seconds", column->name),
                           .unit = unit_divide(column->unit, UNIT_RATE)};
}

static ProfilePart *find_part(Page *page, const Result *result) {
    ProfileFile *file = file_of(page);
    vec_each (part, &file->parts)
        if (results_share_source(&(*part)->source, result) &&
            (*part)->columns.count == result->column_count)
            return *part;
    Arena *arena = page->lasting;
    ProfilePart *part = arena_make(
        arena, ProfilePart,
        .source = {result->id, arena_strdup(arena, result->query), .is_map = result->is_map});
    for (size_t i = 0; i < result->column_count; i++)
        vec_push(arena, &part->columns, column_of(arena, result, i));
    vec_push(arena, &file->parts, part);
    return part;
}

static ProfileSample *find_sample(Page *page, ProfilePart *part, const Result *result,
                                  const Row *row) {
    Arena *arena = page->lasting;
    Text key = {0};
    profile_add_key(&file_of(page)->profile, page->scratch, &key, &row->key, &result->key_names,
                    result->key_units);
    ProfileSample *sample = table_find(&part->samples_by_key, key.bytes, key.length);
    if (!sample) {
        sample =
            arena_make(arena, ProfileSample, {arena_copy(arena, key.bytes, key.length), key.length},
                       .amounts = arena_array(arena, long double, part->columns.count));
        *table_slot(arena, &part->samples_by_key, sample->key.bytes, key.length) = sample;
        vec_push(arena, &part->samples, sample);
    }
    text_free(&key);
    return sample;
}

static void add_result(Page *page, const Result *result) {
    ProfilePart *part = find_part(page, result);
    part->omitted += result->omitted;
    for (size_t i = 0; result->is_map && i < part->samples.count; i++)
        part->samples.items[i]->repeated = 0;
    vec_each (row, &result->rows) {
        ProfileSample *sample = find_sample(page, part, result, row);
        for (size_t i = 0; i < result->column_count; i++) {
            long double seconds = seconds_in(result, i);
            if (value_is_number(&row->values[i]))
                *(result->is_uncleared ? &sample->repeated : &sample->amounts[i]) +=
                    value_as_real(&row->values[i]) * (seconds > 0 ? seconds : 1);
        }
    }
}

// Returns how many there are. The first is the one that pprof shows unless it is told otherwise.
static size_t add_sample_types(Page *page, ProfileFile *file) {
    size_t count = 0;
    vec_each (part, &file->parts) {
        const Result *source = &(*part)->source;
        vec_each (column, &(*part)->columns) {
            if (!column->name)
                continue;
            const char *name =
                file->parts.count > 1 && !source->is_map
                    ? arena_printf(page->scratch, "%s [%s]", source->query, column->name)
                    : column->name;
            uint64_t index = profile_add_sample_type(&file->profile, name, column->unit);
            if (!count++)
                protobuf_add_number(&file->profile.message, PROFILE_DEFAULT_TYPE, index);
        }
        add_comment(&file->profile, source->query);
        if ((*part)->omitted)
            add_comment(&file->profile,
                        arena_printf(page->scratch, "%" PRIu64 " rows were left out by top",
                                     (*part)->omitted));
    }
    // A profile must have one, even if nothing happened.
    if (!count)
        profile_add_sample_type(&file->profile, "events", UNIT_NONE);
    return count;
}

// It is the running total that is rounded, so that fractions still add up.
static int64_t take_whole(ProfileColumn *column, long double amount) {
    long double before = roundl(column->total);
    column->total += amount;
    return (int64_t)fmaxl(INT64_MIN, fminl(INT64_MAX, roundl(column->total) - before));
}

static void add_sample(ProfileFile *file, const ProfilePart *own, const ProfileSample *sample) {
    Text message = {0}, values = {0};
    vec_each (part, &file->parts) {
        for (size_t i = 0; i < (*part)->columns.count; i++) {
            ProfileColumn *column = &(*part)->columns.items[i];
            if (column->name)
                protobuf_add_varint(
                    &values, *part == own ? (uint64_t)take_whole(column, sample->amounts[i] +
                                                                             sample->repeated)
                                          : 0);
        }
    }
    text_append(&message, sample->key.bytes, sample->key.length);
    protobuf_take(&message, SAMPLE_VALUES, &values);
    protobuf_take(&file->profile.message, PROFILE_SAMPLE, &message);
}

// pprof reads a plain message too, which is what is left if zlib has no memory.
static void add_compressed(Page *page, const Text *message) {
    enum { GZIP_WINDOW = 16 + MAX_WBITS };
    z_stream stream = {.next_in = (const Bytef *)message->bytes, .avail_in = (uInt)message->length};
    if (message->length > INT32_MAX ||
        deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, MAX_MEM_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK) {
        text_append(page->text, message->bytes, message->length);
        return;
    }
    stream.avail_out = (uInt)deflateBound(&stream, message->length);
    Bytef *compressed = stream.next_out = arena_alloc(page->scratch, stream.avail_out);
    deflate(&stream, Z_FINISH);
    text_append(page->text, (const char *)compressed, stream.total_out);
    deflateEnd(&stream);
}

static void add_end(Page *page, const RunEnd *end) {
    ProfileFile *file = file_of(page);
    Profile *profile = &file->profile;
    bool has_types = add_sample_types(page, file) > 0;
    vec_each (part, &file->parts)
        for (size_t i = 0; has_types && i < (*part)->samples.count; i++)
            add_sample(file, *part, (*part)->samples.items[i]);
    Figures lost = losses_figures(&end->lost);
    vec_each (figure, &lost)
        if (figure->value.integer)
            add_comment(profile, arena_printf(page->scratch, "lost %s: %s", figure->name,
                                              plain_text(page->scratch, &figure->value)));
    protobuf_add_number(&profile->message, PROFILE_TIME, file->start);
    protobuf_add_number(&profile->message, PROFILE_DURATION, end->duration);
    add_compressed(page, &profile->message);
}

const OutputFormat pprof_format = {
    .name = "pprof",
    .endings = {".pprof", ".pb.gz"},
    .draws = DRAWS_STACKS,
    .is_binary = true,
    .shows_lines = true,
    .start = add_start,
    .result = add_result,
    .map = add_result,
    .end = add_end,
};
