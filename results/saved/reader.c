// Bytes to lines, and lines to runs.
#include "results/saved/reader.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "results/formats/json/fields.h"
#include "results/model/plain.h"
#include "results/saved/line.h"

enum { READ_SIZE = 64 * 1024, LONGEST_LINE = 1 << 30 };

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

typedef struct {
    SavedReader *reader;
    const char *name;
    TreeParser *parser;
    Text partial; // the start of a line whose end has not come
    size_t errors_before;
    uint64_t line_number, object_line, object_size;
    bool has_run, is_in_run;
    uint64_t latest; // the time that the open run is known to have reached
} Input;

static bool has_failed(const Input *input) {
    return input->reader->diagnostics->error_count > input->errors_before;
}

static void refuse_foreign(Input *input, const char *reason, const char *help) {
    diagnostic_help(report_error(input->reader->diagnostics, NO_SPAN,
                                 "%s is not a saved useq run: %s", input->name, reason),
                    "%s", help ? help : "`useq --save FILE` writes one");
}

static void refuse_damaged(Input *input, uint64_t line_number, const char *problem) {
    report_error(input->reader->diagnostics, NO_SPAN, "%s, line %" PRIu64 ": %s", input->name,
                 line_number, problem);
}

// What is missing changes what the results mean, so --no-warnings does not hide it.
static Diagnostic *warn(Input *input, const char *what) {
    Diagnostics *all = input->reader->diagnostics;
    bool was_hidden = all->hide_warnings;
    all->hide_warnings = input->reader->hides_warnings;
    Diagnostic *warning = report_warning(all, NO_SPAN, "%s%s", input->name, what);
    all->hide_warnings = was_hidden;
    return warning;
}

static void deliver(Input *input, const Entry *entry) {
    uint64_t time = entry->kind == ENTRY_RESULT  ? entry->result->start + entry->result->duration
                    : entry->kind == ENTRY_EVENT ? entry->event->time
                                                 : 0;
    if (entry->kind == ENTRY_START)
        input->reader->run_start = input->latest = entry->start->start;
    input->latest = time > input->latest ? time : input->latest;
    input->has_run = true;
    input->is_in_run = entry->kind != ENTRY_END;
    input->reader->listener(input->reader->context, entry);
}

static void end_open_run(Input *input) {
    if (!input->is_in_run)
        return;
    diagnostic_help(warn(input, " has a run with no end: it was killed, or is still going"),
                    "its last results are missing, and what it lost is not known");
    RunEnd end = {input->latest - input->reader->run_start,
                  .lost = {.probes_are_unknown = true, .is_end_missing = true}};
    deliver(input, &(Entry){ENTRY_END, .end = &end});
}

static JobEnd read_job_end(SavedLine *line, const Json *object) {
    const Json *status = json_get(object, "exit_status");
    return (JobEnd){status != NULL, (int)as_integer(line, status, 0, UINT8_MAX)};
}

static RunSettings read_settings(SavedLine *line, const Json *object) {
    RunSettings settings = {.target = find_string(line, object, "target")};
    json_each (param, limited(line, get_object(line, object, "params")))
        vec_push(line->arena, &settings.params,
                 (PlanParam){param->name, as_kind(line, param, JSON_STRING)->text});
    return settings;
}

static RunParts read_parts(SavedLine *line, const Json *object) {
    RunParts parts = {0};
    json_each (item, get_array(line, object, "runs"))
        vec_push(line->arena, &parts,
                 (RunPart){need(line, item, "id", JSON_STRING)->text, get_duration(line, item),
                           read_job_end(line, item)});
    return parts;
}

static Entry read_start(SavedLine *line, const Json *object) {
    RunStart start = {.host = get_string(line, object, "host"),
                      .kernel = get_string(line, object, "kernel"),
                      .program = get_string(line, object, "program"),
                      .start = get_time(line, object, "start"),
                      .version = get_string(line, object, "version"),
                      .hosts = get_strings(line, object, "hosts"),
                      .is_of_blocks = get_flag(line, object, "blocks_only"),
                      .id = find_string(line, object, "id"),
                      .settings = read_settings(line, object),
                      .parts = read_parts(line, object)};
    line->reader->traces = (Table){0};
    line->reader->run_count++;
    line->reader->finding_count = 0;
    line->reader->last_check = NULL;
    return (Entry){ENTRY_START, .start = arena_dup(line->arena, &start)};
}

static Entry read_end(SavedLine *line, const Json *object) {
    const Json *lost = get_object(line, object, "lost");
    RunEnd end = {get_duration(line, object), .lost.probes_are_unknown = !json_get(lost, "probes")};
    for (size_t i = 0; i < LOSS_KINDS; i++)
        end.lost.counts[i] = get_count(line, lost, loss_names[i]);
    end.lost.advice = get_strings(line, object, "advice");
    end.job = read_job_end(line, object);
    return (Entry){ENTRY_END, .end = arena_dup(line->arena, &end)};
}

// Null for a type that only a later release knows.
static LineReader *reader_of(const char *type, Suggestion *near) {
    static const struct {
        const char *type;
        LineReader *read;
    } types[] = {
        {"run", read_start},         {"end", read_end},          {"result", read_result},
        {"event", read_event},       {"use", read_use},          {"check", read_check},
        {"finding", read_finding},   {"sheet", read_table},      {"map", read_block_map},
        {"hist", read_block_map},    {"stats", read_block_map},  {"value", read_value},
        {"tseries", read_block_map}, {"errorf", read_complaint}, {"warnf", read_complaint},
    };
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (equal(types[i].type, type))
            return types[i].read;
    for (size_t i = 0; message_types[i]; i++)
        if (equal(message_types[i], type))
            return read_message;
    for (size_t i = 0; i < COUNT_OF(types); i++)
        suggestion_offer(near, types[i].type);
    return NULL;
}

static bool check_format(Input *input, SavedLine *line, const Json *object) {
    const Json *format = json_get(object, "format"), *version = json_get(object, "version");
    Value number =
        format && format->kind == JSON_NUMBER ? as_number(line, format) : integer_value(0);
    if (format && value_as_real(&number) > SAVED_FORMAT)
        diagnostic_help(
            report_error(input->reader->diagnostics, NO_SPAN,
                         "%s is in format %.20s, and useq " USEQ_VERSION " reads only format %d",
                         input->name, format->text, SAVED_FORMAT),
            "read it with the newer useq that saved it (%.20s)",
            version && version->kind == JSON_STRING ? version->text : "version unknown");
    else if (value_as_real(&number) != SAVED_FORMAT)
        refuse_foreign(input, "its `run` line has no \"format\" of 1 or more", NULL);
    return !has_failed(input);
}

static bool take_object(void *context, const Json *object, Arena *arena) {
    Input *input = context;
    SavedLine line = {input->reader, .arena = arena};
    const Json *type = json_get(object, "type");
    Suggestion near = {.word = type && type->kind == JSON_STRING ? type->text : ""};
    LineReader *read = reader_of(near.word, &near);
    if (!input->has_run && read != read_start) {
        refuse_foreign(input, "it does not start with a `run` line",
                       json_get(object, "data")
                           ? "a block's `-f json` is bpftrace's, and has too little; use --save"
                           : NULL);
        return false;
    }
    if (read == read_start && !check_format(input, &line, object))
        return false;
    if (!type || type->kind != JSON_STRING)
        line_refuse(&line, "each line should be an object with a \"type\"");
    else if (read && read != read_start && !input->is_in_run)
        line_refuse(&line, "this line comes after the end of its run");
    else if (!read && near.best)
        report_warning(input->reader->diagnostics, NO_SPAN,
                       "%s has lines of the unknown type \"%s\", which were passed over",
                       input->name, near.word);
    Entry entry = read && !line.problem ? read(&line, object) : (Entry){.kind = ENTRY_MAP};
    bool has_entry = entry.kind != ENTRY_MAP || entry.result;
    if (line.problem) {
        refuse_damaged(input, input->object_line, line.problem);
    } else if (has_entry) {
        if (entry.kind == ENTRY_START)
            end_open_run(input);
        deliver(input, &entry);
    }
    return !has_failed(input);
}

// A crash can leave NULs where the last write should have been.
static bool is_blank(char byte) {
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n' || byte == '\0';
}

// Files that were joined may each have brought a byte order mark.
static Bytes trimmed(Bytes text) {
    size_t mark = strlen(BYTE_ORDER_MARK);
    if (text.length >= mark && !memcmp(text.bytes, BYTE_ORDER_MARK, mark))
        text = (Bytes){text.bytes + mark, text.length - mark};
    while (text.length && is_blank(text.bytes[text.length - 1]))
        text.length--;
    return text;
}

// From its first bytes, so that a long file of something else is not gathered up first.
static bool check_opening(Input *input, Bytes text) {
    static const struct {
        const char *magic, *reason, *help;
    } kinds[] = {
        {"\x1f\x8b", "it is compressed", "unpack it on the way: zcat FILE | useq report -"},
        {"\xff\xfe", "it is in UTF-16", "convert it: iconv -f UTF-16 -t UTF-8"},
        {"\xfe\xff", "it is in UTF-16", "convert it: iconv -f UTF-16 -t UTF-8"},
        {"[", "it is an array", "if its items are the lines of a run: jq -c '.[]'"},
        {"", "it is not JSON, an object a line", NULL},
    };
    size_t at = 0;
    while (at < text.length && text.bytes[at] && is_blank(text.bytes[at]))
        at++;
    if (input->object_line || at == text.length || text.bytes[at] == '{' ||
        text.bytes[at] == BYTE_ORDER_MARK[0])
        return true;
    size_t kind = 0;
    while (strlen(kinds[kind].magic) > text.length - at ||
           memcmp(text.bytes + at, kinds[kind].magic, strlen(kinds[kind].magic)) != 0)
        kind++;
    refuse_foreign(input, kinds[kind].reason, kinds[kind].help);
    return false;
}

// A line's end is given to the parser only with the next line, so that a last line that stops
// inside a string is cut off, and not damaged.
static void take_line(Input *input, Bytes raw) {
    Bytes text = trimmed(raw);
    input->line_number++;
    if (!text.length || !check_opening(input, text))
        return;
    Text problem = {0};
    bool was_inside = tree_parser_is_inside(input->parser);
    if (!was_inside) {
        input->object_line = input->line_number;
        input->object_size = 0;
    }
    input->object_size += text.length;
    bool is_broken = !tree_parser_feed(input->parser, (Bytes){"\n", 1}, &problem);
    if (!is_broken)
        tree_parser_feed(input->parser, text, &problem);
    if (problem.length && !input->has_run)
        refuse_foreign(input, problem.bytes, NULL);
    else if (problem.length && was_inside && (is_broken || text.bytes[0] == '{'))
        refuse_damaged(input, input->object_line, "it is cut off, and is not the last line");
    else if (problem.length)
        refuse_damaged(input, input->line_number, problem.bytes);
    text_free(&problem);
}

static void take_bytes(Input *input, Bytes bytes) {
    Text *partial = &input->partial;
    while (bytes.length && !has_failed(input)) {
        const char *end = memchr(bytes.bytes, '\n', bytes.length);
        size_t length = end ? (size_t)(end - bytes.bytes) + 1 : bytes.length;
        uint64_t held = tree_parser_is_inside(input->parser) ? input->object_size : 0;
        if (held + partial->length + length > LONGEST_LINE)
            refuse_damaged(input, input->line_number + 1, "it is longer than 1 GiB");
        else if (end && !partial->length)
            take_line(input, (Bytes){bytes.bytes, length});
        else if (partial->length || check_opening(input, (Bytes){bytes.bytes, length}))
            text_append(partial, bytes.bytes, length);
        if (end && partial->length && !has_failed(input)) {
            take_line(input, (Bytes){partial->bytes, partial->length});
            partial->length = 0;
        }
        bytes = (Bytes){bytes.bytes + length, bytes.length - length};
    }
}

static void open_input(Input *input, SavedReader *reader, const char *name) {
    *input = (Input){reader, name, tree_parser_open(take_object, input),
                     .errors_before = reader->diagnostics->error_count};
}

static bool close_input(Input *input) {
    if (!has_failed(input) && input->partial.length)
        take_line(input, (Bytes){input->partial.bytes, input->partial.length});
    bool is_cut = tree_parser_is_inside(input->parser);
    Text problem = {0};
    if (!has_failed(input) && !is_cut &&
        !tree_parser_feed(input->parser, (Bytes){"\n", 1}, &problem) && problem.length)
        refuse_damaged(input, input->object_line, "it is not JSON");
    if (!has_failed(input) && !input->has_run)
        refuse_foreign(input, is_cut ? "its first line is cut off" : "it is empty", NULL);
    if (!has_failed(input) && is_cut)
        warn(input, arena_printf(input->reader->diagnostics->arena,
                                 ", line %" PRIu64 ": the last line is cut off, and was left out",
                                 input->object_line));
    if (!has_failed(input))
        end_open_run(input);
    tree_parser_close(input->parser);
    text_free(&input->partial);
    text_free(&problem);
    return !has_failed(input);
}

bool saved_read_memory(SavedReader *reader, const char *name, Bytes bytes) {
    Input input;
    open_input(&input, reader, name);
    take_bytes(&input, bytes);
    return close_input(&input);
}

bool saved_read_fd(SavedReader *reader, const char *name, int fd, uint64_t *size) {
    Input input;
    char bytes[READ_SIZE];
    uint64_t total = 0;
    open_input(&input, reader, name);
    while (total < *size && !has_failed(&input)) {
        ssize_t length =
            read(fd, bytes, *size - total < sizeof bytes ? *size - total : sizeof bytes);
        if (length < 0 && errno != EINTR)
            report_error(reader->diagnostics, NO_SPAN, "cannot read %s: %s", name, strerror(errno));
        if (!length)
            break;
        total += length > 0 ? (size_t)length : 0;
        take_bytes(&input, (Bytes){bytes, length > 0 ? (size_t)length : 0});
    }
    *size = total;
    return close_input(&input);
}
