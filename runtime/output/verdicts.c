#include "runtime/output/verdicts.h"

#include <math.h>

const char *verdict_name(Verdict verdict) {
    static const char *const names[] = {[VERDICT_UNKNOWN] = "unknown",
                                        [VERDICT_OK] = "ok",
                                        [VERDICT_BUSY] = "busy",
                                        [VERDICT_SATURATED] = "saturated",
                                        [VERDICT_ERRORS] = "errors"};
    return names[verdict];
}

double reading_value(const Readings *readings, const char *name) {
    vec_each (reading, readings)
        if (equal(reading->name, name))
            return reading->value;
    return NAN;
}

const char *check_status_name(CheckStatus status) {
    static const char *const names[] = {
        [CHECK_PASS] = "pass", [CHECK_FAIL] = "fail", [CHECK_UNKNOWN] = "unknown"};
    return names[status];
}
