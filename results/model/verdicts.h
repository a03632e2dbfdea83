// What the method concludes, as plain tables: USE rows, checks, findings and tables.
// A figure that is not known is NAN, never 0.
#pragma once

#include "base/resources.h"
#include "results/model/value.h"

// In order: the greatest of several is the worst that is known.
typedef enum {
    VERDICT_UNKNOWN,
    VERDICT_OK,
    VERDICT_BUSY,
    VERDICT_SATURATED,
    VERDICT_ERRORS,
} Verdict;

// Over a whole window, and in its worst sample.
typedef struct {
    double mean, peak;
} Level;

// A named figure behind a verdict.
typedef struct {
    const char *name;
    Unit unit;
    double value;
} Reading;

typedef VEC(Reading) Readings;

typedef struct {
    Resource resource;
    const char *instance;
    Level utilization, saturation;
    double errors;
    Verdict verdict;
    const char *evidence; // in words
    Readings readings;
} UseRow;

typedef struct {
    uint64_t start, duration;
    VEC(UseRow) rows;
    const UseRow *lead; // null when nothing stands out
    const char *reason; // what is wrong with it: "is saturated"
    const char *next;   // the command to run about the lead
} UseReport;

// Each ends with a null.
extern const char *const verdict_names[], *const check_status_names[];
const char *verdict_name(Verdict verdict);
// Of two windows or hosts. One that could not be read may hide anything, so it is worse than one
// that is only busy.
bool use_row_is_worse(const UseRow *row, const UseRow *than);
// NAN when there is none of that name.
double reading_value(const Readings *readings, const char *name);

typedef enum { CHECK_PASS, CHECK_FAIL, CHECK_UNKNOWN } CheckStatus;

// One row of a check, over all its windows.
typedef struct {
    const char *query;
    const char *name; // from `as`; may be null
    const char *doc;  // with the last row of a check that failed; otherwise null
    Strings key_names;
    const Unit *key_units;
    Value key; // a tuple; empty where the check has no `by`, or no rows
    CheckStatus status;
    Value value, limit; // the value is the worst window's, or null
    Unit unit;
    const char *reason; // what the value alone does not tell; may be null
    uint64_t row;       // its place among the check's rows, the worst first
    uint64_t omitted;   // rows after this one, the last, that `top` cut
} CheckResult;

const char *check_status_name(CheckStatus status);
// Larger is worse: a failure, then an unknown, then a pass.
int check_severity(CheckStatus status);

typedef struct {
    const char *cause; // what it rules out; null for evidence in favour
    const char *text;
    const char *query; // the command that shows it again; may be null
    Readings readings;
} Evidence;

typedef VEC(Evidence) Evidences;

// What else is to blame: a "cgroup", "device", "file", "peer" and so on.
typedef struct {
    const char *name, *value;
} Detail;

// A process on the way from the target to a root cause, and what it waits on.
typedef struct {
    int pid;
    const char *comm, *on;
    const char *object; // may be null
    double share;       // of the delay that the finding explains
} ChainLink;

typedef VEC(ChainLink) Chain;

typedef struct {
    const char *cause;
    unsigned rank;    // 1 for the likeliest
    int pid;          // 0 when no process is to blame
    const char *comm; // null likewise
    const char *summary;
    VEC(Detail) culprit;
    Strings stack;      // outermost first; may be empty
    Indexes inlined;    // among those
    const char *advice; // may be null
    Evidences evidence, ruled_out;
    Strings notes; // near misses, and what could not be seen
    Chain chain;   // empty if no wait was followed
} Finding;

// The culprit that a merge by host adds, or null.
const char *finding_host(const Finding *finding);

typedef struct {
    const char *name;
    Unit unit;
    bool takes_row_unit; // where each row is a different figure
} TableColumn;

// What a comparison concludes of one figure.
typedef struct {
    const char *name;
    CheckStatus status;
    const char *words;
} Conclusion;

typedef VEC(Conclusion) Conclusions;

// The name of the table that ends a comparison. Its first cell says how that came out.
#define DIFF_OUTCOME "diff-outcome"
#define DIFF_REGRESSION "regression"
#define DIFF_NO_REGRESSION "no regression"

// A table that no query made, such as a part of the checklist. Its cells are numbers, strings or
// null.
typedef struct {
    const char *name;          // for programs
    const char *title, *guide; // the guide says how to read it, and may be null
    VEC(TableColumn) columns;
    VEC(const Value *) rows;
    VEC(Unit) row_units;     // one for each row if a column takes them, and otherwise none
    Strings remarks;         // what stands out
    const char *next;        // a command to run; may be null
    Conclusions conclusions; // behind a DIFF_OUTCOME; they are not saved
} ResultTable;

// The names of its stack, with a mark on each that is inlined.
Strings finding_frame_labels(Arena *arena, const Finding *finding);
// Its chain in pieces, between which a line may break: "nginx", "- tcp 10.0.0.1:80 -> gunicorn".
// `line` and `arrow` are what those two marks are drawn with.
Strings finding_chain_pieces(Arena *arena, const Finding *finding, const char *line,
                             const char *arrow);
