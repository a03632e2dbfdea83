// Whether a difference is more than chance: Welch's test where there are several windows or runs,
// and otherwise, for a count, the test of two Poisson rates.
#include "tools/diff/change.h"

#include <math.h>

// The chance of a false alarm, and of a false pass.
#define RISK 0.05
// Each of two percentiles is within 1/64 of the truth.
#define PERCENTILE_ERROR (1.0 / 32)

// From here up, Student's distribution is as good as the normal one.
enum { MAX_FREEDOM = 200 };

void spread_add(Spread *spread, double sample) {
    spread->count++;
    spread->sum += sample;
    spread->squares += (long double)sample * sample;
}

static double variance_of(const Spread *spread) {
    long double about_mean = spread->squares - spread->sum * spread->sum / spread->count;
    return about_mean > 0 ? (double)(about_mean / (spread->count - 1)) : 0;
}

// P(T > t), by the finite series that whole degrees of freedom allow.
static double student_tail(double t, int freedom) {
    double angle = atan(t / sqrt(freedom)), cosine = cos(angle);
    bool is_odd = freedom % 2;
    double term = is_odd ? cosine : 1, series = 0;
    for (int k = is_odd ? 3 : 2; k <= freedom; k += 2) {
        series += term;
        term *= cosine * cosine * (k - 1) / k;
    }
    double inside = is_odd ? (angle + sin(angle) * series) * M_2_PI : sin(angle) * series;
    return (1 - inside) / 2;
}

typedef struct {
    double error; // the standard error of the difference
    int freedom;  // 0 when nothing is known of it
} Noise;

// A side with one sample is taken to be as noisy as the other.
static Noise noise_of(const Spread *left, const Spread *right) {
    if (left->count < 2 && right->count < 2)
        return (Noise){0};
    if (left->count < 2)
        return noise_of(right, left);
    double a = variance_of(left) / (double)left->count, freedom = (double)left->count - 1;
    double b = right->count < 2 ? variance_of(left) : variance_of(right) / (double)right->count;
    if (right->count >= 2 && a + b > 0)
        freedom = (a + b) * (a + b) / (a * a / freedom + b * b / (double)(right->count - 1));
    return (Noise){sqrt(a + b), (int)fmax(1, fmin(freedom + 1e-9, MAX_FREEDOM))};
}

// That chance alone moves the difference by `distance` or more, in one direction.
static double chance_of(Noise noise, double distance) {
    return noise.error > 0 ? student_tail(distance / noise.error, noise.freedom) : distance < 0;
}

// Were the rates equal, each event would fall in either run in proportion to its length.
static double chance_of_counts(const Estimate *before, const Estimate *after) {
    double counted = after->value * after->seconds, all = counted + before->value * before->seconds;
    double share = after->seconds / (before->seconds + after->seconds);
    double z = (fabs(counted - all * share) - 0.5) / sqrt(all * share * (1 - share));
    return erfc(z / M_SQRT2) / 2;
}

double worsening(const Gauge *gauge, const Estimate *before, const Estimate *after) {
    return (after->value - before->value) * (gauge->worse == DIRECTION_LOWER ? -1 : 1);
}

static bool has_enough(const Gauge *gauge, const Estimate *before, const Estimate *after) {
    double events = (gauge->is_amount ? fmax : fmin)(before->events, after->events);
    return events >= (double)gauge->least_events && isfinite(before->value) &&
           isfinite(after->value);
}

static bool is_only_more_work(const Estimate *before, const Estimate *after, double tolerance) {
    return after->value * after->seconds / after->events <=
               before->value * before->seconds / before->events * (1 + tolerance) &&
           isfinite(after->events);
}

static Change classify(const Gauge *gauge, const Estimate *before, const Estimate *after,
                       double tolerance, double floor, size_t test_count) {
    double worse = worsening(gauge, before, after), size = fabs(before->value);
    // A change of just the tolerance is within it, however the division rounds.
    double allowed = fmax(size * (tolerance + 1e-12), floor);
    Noise noise = noise_of(&before->spread, &after->spread);
    if (fabs(worse) <= allowed) {
        bool is_same_data = before->spread.sum == after->spread.sum &&
                            before->spread.squares == after->spread.squares;
        bool may_hide_more =
            gauge_is_judged(gauge) && !is_same_data && chance_of(noise, allowed - worse) > RISK;
        return may_hide_more                              ? CHANGE_TOO_NOISY
               : fabs(worse) > size * (tolerance + 1e-12) ? CHANGE_UNDER_FLOOR
                                                          : CHANGE_SAME;
    }
    double chance = noise.freedom     ? chance_of(noise, fabs(worse))
                    : gauge->is_count ? chance_of_counts(before, after)
                                      : 0;
    // What would fail the comparison must stand out among its test_count.
    bool is_alarm = gauge_is_judged(gauge) ? worse > 0 : gauge->worse == DIRECTION_UNKNOWN;
    if (chance > RISK / (double)(is_alarm ? test_count : 1) ||
        (gauge->is_percentile && fabs(worse) <= size * PERCENTILE_ERROR))
        return CHANGE_NOISE;
    if (!gauge_is_judged(gauge) ||
        (is_alarm && gauge->grows_with_work && is_only_more_work(before, after, tolerance)))
        return CHANGE_NEUTRAL;
    return is_alarm ? CHANGE_WORSE : CHANGE_BETTER;
}

Change judge(const Gauge *gauge, const Estimate *before, const Estimate *after, Margins margins,
             size_t test_count) {
    if (!has_enough(gauge, before, after))
        return CHANGE_TOO_FEW;
    if (gauge->worse == DIRECTION_NEITHER)
        margins.floor = margins.noise_floor = 0;
    Change change = classify(gauge, before, after, margins.tolerance, margins.floor, test_count);
    if (change != CHANGE_NOISE && change != CHANGE_TOO_NOISY)
        return change;
    return classify(gauge, before, after, margins.tolerance, margins.noise_floor, test_count);
}
