#include "runtime/use/extend.h"

#include <math.h>

#include "base/text.h"
#include "host/proc/scan.h"

static double blend(double old, double new, double share_of_new) {
    return isnan(old) ? new : isnan(new) ? old : old + (new - old) * share_of_new;
}

static Level blend_levels(Level old, Level new, double share_of_new) {
    return (Level){blend(old.mean, new.mean, share_of_new), fmax(old.peak, new.peak)};
}

static double add_counts(double old, double new) {
    return isnan(new) ? old : new + or_zero(old);
}

static double request_rate(const UseRow *row) {
    return reading_value(&row->readings, "reads") + reading_value(&row->readings, "writes");
}

static double share_of_requests(const UseRow *row, const UseRow *later, double share) {
    double old = request_rate(row) * (1 - share), new = request_rate(later) * share;
    return old + new > 0 ? new / (old + new) : share;
}

static bool is_average(Unit unit) {
    return unit.is_share || unit.seconds || unit.nanoseconds;
}

void use_row_extend(UseRow *row, const UseRow *later, double share) {
    UseRow both = row->verdict > later->verdict ? *row : *later;
    both.utilization = blend_levels(row->utilization, later->utilization, share);
    both.saturation = blend_levels(row->saturation, later->saturation, share);
    both.errors = add_counts(row->errors, later->errors);
    double by_requests = share_of_requests(row, later, share);
    vec_each (reading, &both.readings) {
        double old = reading_value(&row->readings, reading->name);
        double new = reading_value(&later->readings, reading->name);
        if (equal(reading->name, "limit_hits"))
            reading->value = add_counts(old, new);
        else if (is_average(reading->unit))
            reading->value = blend(old, new, equal(reading->name, "latency") ? by_requests : share);
    }
    *row = both;
}
