#include "tools/watch/page.h"

#include <inttypes.h>
#include <string.h>

#include "host/kernel/clock.h"
#include "results/formats/html/html.h"
#include "results/formats/json/fields.h"
#include "results/model/plain.h"
#include "tools/watch/activity.h"
#include "tools/watch/look_back/span.h"
#include "tools/watch/times.h"
#include "tools/watch/tracer.h"

// These keep the page of a long recording to a few megabytes.
enum { SLICES = 300, SLICE_PROCESSES = 32, SLICE_STACKS = 200, MAX_HISTOGRAMS = 48 };
// Each incident that gets slices of its own costs reading finer windows.
enum { INCIDENTS_CUT = 24, INCIDENTS_EXPLAINED = 200 };

// The files beside this one, embedded by the build.
extern const char history_js[], history_css[];
extern const unsigned char history_js_sha256[], history_css_sha256[];

// The items of a JSON array, each there once, so that slices can refer to them by number.
typedef struct {
    Text items;
    Table numbers;
} PageList;

typedef struct {
    Arena *arena;
    Text slices;
    PageList names, histograms, buckets, frames;
    Flame flame; // gives each frame one node, whatever its slice
    const RecordingSession *session;
} PageData;

static size_t number_in(Arena *arena, PageList *list, const char *item) {
    const size_t *known = table_get(&list->numbers, item);
    if (known)
        return *known;
    size_t number = list->numbers.count;
    table_set(arena, &list->numbers, arena_strdup(arena, item), arena_dup(arena, &number));
    text_add(text_separate(&list->items, ","), item);
    return number;
}

static size_t name_number(PageData *data, const char *name) {
    Text quoted = {0};
    json_add_string(&quoted, name);
    size_t number = number_in(data->arena, &data->names, quoted.bytes);
    text_free(&quoted);
    return number;
}

static void add_comma(Text *text) {
    if (text->bytes[text->length - 1] != '[')
        text_add_char(text, ',');
}

static void add_share(Text *text, double share) {
    if (share >= 0 && share <= 1)
        text_printf(text, ",%.3g", share);
    else
        text_add(text, ",null");
}

static void add_resources(PageData *data, WindowSummary *slice) {
    Text *text = &data->slices;
    UseReport report = summary_use(slice);
    json_open_field(text, "use", '[');
    for (Resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        const UseRow *row = worst_instance(&report, resource);
        add_comma(text);
        text_printf(text, "[%zu", name_number(data, row ? row->instance : ""));
        add_share(text, row ? row->utilization.mean : -1);
        add_share(text, row ? reading_value(&row->readings, TROUBLED) : -1);
        text_add_char(text, ']');
    }
    text_add_char(text, ']');
}

static void add_activity(PageData *data, Arena *arena, Result *result) {
    activity_keep_busiest(arena, result, SLICE_PROCESSES);
    vec_each (row, &result->rows) {
        ResourceUsage usage = activity_usage(result, row);
        add_comma(&data->slices);
        text_printf(&data->slices, "[%zu,%" PRIu64 ",%" PRIu64,
                    name_number(data, activity_name(arena, result, row)), usage.cpu_time,
                    usage.resident);
        if (activity_has_io(result))
            text_printf(&data->slices, ",%" PRIu64 ",%" PRIu64, usage.read, usage.written);
        text_add_char(&data->slices, ']');
    }
}

// A bucket is its middle, and the two edges of its bar.
static void add_buckets(PageData *data, Arena *arena, const Tally *tally) {
    vec_each (bucket, &tally->buckets) {
        Range range = scale_bucket_range(tally->scale, bucket->index);
        Range bar = scale_bar_of(tally->scale, range.min);
        const char *item =
            arena_printf(arena, "[%.15g,%.15g,%.15g]", (double)(range.min + range.max) / 2,
                         (double)bar.min, (double)(bar.max + 1));
        text_printf(&data->slices, ",%zu,%" PRIu64, number_in(data->arena, &data->buckets, item),
                    bucket->count);
    }
}

static void add_histograms(PageData *data, Arena *arena, const Result *result) {
    for (size_t i = 0; i < result->column_count; i++) {
        vec_each (row, &result->rows) {
            const Tally *tally = row->values[i].histogram.tally;
            if (row->values[i].kind != VALUE_HISTOGRAM || tally->scale->kind == SCALE_LINEAR ||
                !tally->count)
                continue;
            Text title = {0};
            text_add(&title, result->query);
            if (result->column_count > 1)
                text_printf(&title, ": %s", result->columns[i].name);
            vec_each (key, &row->key.list)
                text_printf(&title, ", %s", plain_text(arena, key));
            const char *item =
                arena_printf(arena, "[%zu,%zu]", name_number(data, text_finish(&title, arena)),
                             name_number(data, unit_symbol(arena, result->columns[i].unit)));
            if (data->histograms.numbers.count == MAX_HISTOGRAMS &&
                !table_get(&data->histograms.numbers, item))
                continue;
            add_comma(&data->slices);
            text_printf(&data->slices, "[%zu", number_in(data->arena, &data->histograms, item));
            add_buckets(data, arena, tally);
            text_add_char(&data->slices, ']');
        }
    }
}

// A frame is its caller's number or -1, its name and its kind. Callers come first.
static long frame_number(PageData *data, const FlameNode *node) {
    if (!node->place.name)
        return -1;
    char item[64];
    long caller = frame_number(data, node->place.parent);
    snprintf(item, sizeof item, "[%ld,%zu,%d]", caller, name_number(data, node->place.name->text),
             node->place.name->kind);
    return (long)number_in(data->arena, &data->frames, item);
}

static void add_stacks(PageData *data, Arena *arena, Result *profile) {
    profile_keep_heaviest(arena, profile, SLICE_STACKS);
    vec_each (row, &profile->rows) {
        const FlameNode *node = flame_add(data->arena, &data->flame, &row->key, NULL, 1);
        add_comma(&data->slices);
        text_printf(&data->slices, "%ld,%" PRIu64, frame_number(data, node), row->tallies->count);
    }
}

static void add_slice(void *context, WindowSummary *slice, const RecordingSession *session) {
    static const char *const parts[] = {PROCESSES_QUERY, CONTAINERS_QUERY, "histograms", "stacks"};
    PageData *data = context;
    Text *text = &data->slices;
    text_printf(text_separate(text, ",\n"), "{\"session\":%u,\"from\":%llu,\"until\":%llu",
                session->number, slice->span.from / MILLISECOND, slice->span.until / MILLISECOND);
    add_resources(data, slice);
    SummaryResults results = summary_results(slice);
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        json_open_field(text, parts[i], '[');
        vec_each (result, &results) {
            if (result_is_activity(result) && equal(result->query, parts[i]))
                add_activity(data, &slice->arena, result);
            else if (equal(parts[i], "histograms"))
                add_histograms(data, &slice->arena, result);
            else if (equal(parts[i], "stacks") && result_is_profile(result))
                add_stacks(data, &slice->arena, result);
        }
        text_add_char(text, ']');
    }
    text_add_char(text, '}');
    data->session = session;
}

static void open_timed_item(Text *json, uint64_t from, uint64_t until) {
    json_open_item(json);
    json_integer_field(json, "from", from / MILLISECOND);
    json_integer_field(json, "until", until / MILLISECOND);
}

static Text data_as_json(PageData *data, const Incidents *incidents,
                         const RecordingBreaks *breaks) {
    Text json = {0};
    text_add(&json, "{\"resources\":[");
    for (Resource resource = 0; resource < RESOURCE_COUNT; resource++)
        text_printf(&json, "%s\"%s\"", resource ? "," : "", resource_name(resource));
    text_add(&json, "],\"incidents\":[");
    vec_each (incident, incidents) {
        open_timed_item(&json, incident->start, incident->end);
        text_printf(&json, ",\"session\":%u}", incident->session);
    }
    text_add(&json, "],\"breaks\":[");
    vec_each (each, breaks) {
        open_timed_item(&json, each->span.from, each->span.until);
        json_string_field(&json, "words", each->words);
        text_add_char(&json, '}');
    }
    const struct {
        const char *name;
        Text *items;
    } lists[] = {{"names", &data->names.items},
                 {"histograms", &data->histograms.items},
                 {"buckets", &data->buckets.items},
                 {"frames", &data->frames.items},
                 {"slices", &data->slices}};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        text_printf(&json, "],\n\"%s\":[%s", lists[i].name, text_string(lists[i].items));
        text_free(lists[i].items);
    }
    text_add(&json, "]}");
    return json;
}

static void add_head(Canvas *out, const char *host) {
    Text *text = &out->text;
    const unsigned char *const styles[] = {picture_css_sha256, page_css_sha256, history_css_sha256};
    text_add(text, HTML_POLICY_OPENING);
    for (size_t i = 0; i < COUNT_OF(styles); i++)
        html_add_digest(text, styles[i]);
    text_add(text, "; script-src");
    html_add_digest(text, flame_js_sha256);
    html_add_digest(text, history_js_sha256);
    text_add(text, "\">\n<meta name=\"viewport\" content=\"width=device-width\">\n");
    html_add(out, "title", arena_printf(out->arena, "useq watch on %s", host));
    text_printf(text, "\n<style>%s</style>\n<style>%s</style>\n<style>%s</style>\n</head><body>\n",
                picture_css, page_css, history_css);
}

static void add_header(Canvas *out, const RecordingSession *session, TimeSpan span) {
    text_add(&out->text, "<header><h1><span>useq watch on</span> ");
    svg_add_escaped(out, session->run.host);
    text_add(&out->text, "</h1>");
    html_add_note(out, "From %s to %s, on Linux %s.",
                  time_text(out->arena, span.from, DATE_FORMAT, 0),
                  time_text(out->arena, span.until, DATE_FORMAT, 0), session->run.kernel);
    ResultTable remarks = {0};
    add_session_remarks(out->arena, &remarks, session);
    vec_each (remark, &remarks.remarks)
        html_add_note(out, "%s", *remark);
    text_add(&out->text, "</header>\n");
}

static void keep_finding(void *page, const Entry *entry) {
    if (entry->kind == ENTRY_FINDING)
        html_keep_finding(page, entry->finding);
}

static void add_incident(Canvas *out, const Incident *incident, bool is_explained) {
    Arena *arena = out->arena, lasting = {0};
    IncidentCauses causes = incident_causes(arena, incident);
    const IncidentCause *first = causes.count ? causes.items : NULL;
    text_add(&out->text, "<details class=\"incident\"><summary>");
    html_add(out, "time", time_text(arena, incident->start, DATE_FORMAT, 0));
    html_add(out, "b", first ? first->cause : "undiagnosed");
    html_add(out, "span", first && first->summary ? first->summary : incident->troubles.items[0]);
    text_add(&out->text, "</summary>");
    html_add_note(out, "For %s%s: %s.%s%s", incident->is_over ? "" : "at least ",
                  length_text(arena, incident->end - incident->start),
                  strings_join(arena, &incident->troubles, "; "), incident->note ? " " : "",
                  incident->note ? incident->note : "");
    Page page = {.scratch = arena, .lasting = &lasting};
    for (size_t i = 0; is_explained && i < incident->diagnoses.count; i++)
        diagnosis_replay(&incident->diagnoses.items[i], &lasting, keep_finding, &page);
    text_add(&out->text, text_string(&html_report(&page)->findings));
    if (!is_explained)
        html_add_note(out, "`useq why --at` has the findings of the older incidents.");
    text_add(&out->text, "</details>\n");
    arena_free(&lasting);
}

static void add_body(Canvas *out, const Incidents *incidents, const RecordingBreaks *breaks) {
    text_add(&out->text,
             "<main><section id=\"timeline\"><h2>Timeline</h2><noscript><p>The timeline "
             "needs scripts. <code>useq report</code> prints it as text.</p></noscript>"
             "</section>\n<section id=\"incidents\"><h2>Incidents</h2><div>");
    for (size_t i = 0; i < incidents->count; i++)
        add_incident(out, &incidents->items[i], incidents->count - i <= INCIDENTS_EXPLAINED);
    if (!incidents->count)
        html_add_note(out, "There were none.");
    text_add(&out->text, "</div></section>\n<section id=\"span\" hidden></section>\n");
    if (breaks->count)
        text_add(&out->text, "<section id=\"breaks\"><h2>Breaks in the recording</h2><ul>");
    vec_each (each, breaks)
        html_add(out, "li",
                 arena_printf(out->arena, "%s: %s",
                              time_text(out->arena, each->span.from, DATE_FORMAT, 0), each->words));
    text_add(&out->text, breaks->count ? "</ul></section></main>\n" : "</main>\n");
}

// A slice is a whole number of the windows that it is made of, and of the tracers' windows.
static SliceRequest plan_slices(Arena *arena, TimeSpan span, const Incidents *incidents) {
    uint64_t step = round_up(overview_step(span, SLICES), 5 * SECOND);
    step = step > 10 * SECOND && step < MINUTE ? MINUTE
           : step > 10 * MINUTE                ? round_up(step, HOUR)
                                               : step;
    SliceRequest request = {
        {span, .coarsest = kind_for((TimeSpan){0, step}, 1)}, step, .take = add_slice};
    for (size_t i = 0; i < incidents->count && i < INCIDENTS_CUT; i++) {
        const Incident *incident = &incidents->items[incidents->count - 1 - i];
        uint64_t unit = step < HOUR ? 5 * SECOND : MINUTE;
        vec_push(arena, &request.request.cuts, incident->start / unit * unit);
        vec_push(arena, &request.request.cuts, round_up(incident->end, unit));
    }
    return request;
}

Text history_page(History *history, TimeSpan span) {
    Arena *arena = history->arena;
    Incidents incidents = history_incidents(history, span, 0);
    PageData data = {.arena = arena};
    SliceRequest request = plan_slices(arena, span, &incidents);
    request.context = &data;
    RecordingBreaks breaks = overview_slices(history, &request);
    Text json = data_as_json(&data, &incidents, &breaks);
    Canvas out = {.arena = arena};
    if (data.session) {
        add_head(&out, data.session->run.host);
        add_header(&out, data.session, span);
        add_body(&out, &incidents, &breaks);
        text_add(&out.text, "<script type=\"application/json\" id=\"recording\">");
        // So that no name can close the element.
        text_add_replacing(&out.text, json.bytes, '<', "\\u003c");
        text_printf(&out.text,
                    "</script>\n<script>%s</script>\n<script>%s</script>\n</body></html>\n",
                    flame_js, history_js);
    } else {
        report_no_data(history, span);
    }
    text_free(&json);
    return out.text;
}
