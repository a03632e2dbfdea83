// When incidents begin and end, and how often they are diagnosed, over hours of made-up seconds.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "tools/watch/detector.h"

#define START (20000 * DAY)

enum { CPU = 1 << RESOURCE_CPU, DISK = 1 << RESOURCE_DISK, FULL = 1 << RESOURCE_FS };

typedef struct {
    Detector detector;
    uint64_t seconds, diagnosis_count, diagnosis_end;
} Rehearsal;

// Each diagnosis takes five seconds.
static void pass(Rehearsal *rehearsal, int seconds, ResourceSet saturated) {
    Detector *detector = &rehearsal->detector;
    for (; seconds > 0; seconds--) {
        UseRow rows[RESOURCE_COUNT];
        for (Resource each = 0; each < RESOURCE_COUNT; each++)
            rows[each] = (UseRow){
                each, "all", .verdict = saturated & 1U << each ? VERDICT_SATURATED : VERDICT_OK};
        uint64_t start = START + rehearsal->seconds++ * SECOND;
        detector_take_sweep(detector,
                            &(UseReport){start, SECOND, .rows = {rows, .count = RESOURCE_COUNT}},
                            start, start + SECOND);
        if (rehearsal->seconds == rehearsal->diagnosis_end)
            detector_end_diagnosis(detector, start, (Bytes){"\n", 1});
        OpenIncident *open = detector_next_diagnosis(detector);
        if (open) {
            detector_begin_diagnosis(detector, open);
            rehearsal->diagnosis_count++;
            rehearsal->diagnosis_end = rehearsal->seconds + 5;
        }
    }
}

static const Incident *incident_of(const Rehearsal *rehearsal, size_t index) {
    assert_true(index < rehearsal->detector.incidents.count);
    return &rehearsal->detector.incidents.items[index]->incident;
}

static void expect_incidents(Rehearsal *rehearsal, size_t count) {
    assert_int_equal(rehearsal->detector.incidents.count, count);
    detector_free(&rehearsal->detector);
}

static void stray_seconds_are_no_incident(void **state) {
    (void)state;
    Rehearsal rehearsal = {0};
    for (int i = 0; i < 100; i++) {
        pass(&rehearsal, 2, CPU);
        pass(&rehearsal, 4, 0);
    }
    expect_incidents(&rehearsal, 0);
}

static void an_incident_runs_from_its_first_bad_second_to_its_last(void **state) {
    (void)state;
    Rehearsal rehearsal = {0};
    pass(&rehearsal, 10, 0);
    pass(&rehearsal, 3, DISK);
    assert_int_equal(rehearsal.diagnosis_count, 1);
    pass(&rehearsal, 17, DISK);
    pass(&rehearsal, 20, 0);
    assert_int_equal(incident_of(&rehearsal, 0)->start, START + 10 * SECOND);
    assert_int_equal(incident_of(&rehearsal, 0)->end, START + 30 * SECOND);
    assert_true(incident_of(&rehearsal, 0)->is_over);
    expect_incidents(&rehearsal, 1);
}

static void an_hour_of_trouble_with_pauses_and_symptoms_is_one_incident(void **state) {
    (void)state;
    Rehearsal rehearsal = {0};
    pass(&rehearsal, 60, DISK);
    for (int i = 0; i < 120; i++) {
        pass(&rehearsal, 20, DISK | CPU);
        pass(&rehearsal, 10, 0);
    }
    assert_int_equal(incident_of(&rehearsal, 0)->troubles.count, 2);
    assert_in_range(rehearsal.diagnosis_count, 2, 4);
    expect_incidents(&rehearsal, 1);
}

static void a_full_file_system_hides_nothing(void **state) {
    (void)state;
    Rehearsal rehearsal = {0};
    pass(&rehearsal, 60, FULL);
    pass(&rehearsal, 10, FULL | CPU);
    pass(&rehearsal, 20, FULL);
    assert_false(incident_of(&rehearsal, 0)->is_over);
    assert_true(incident_of(&rehearsal, 1)->is_over);
    assert_int_equal(incident_of(&rehearsal, 1)->diagnoses.count, 1);
    expect_incidents(&rehearsal, 2);
}

static void diagnoses_are_limited_however_many_incidents_there_are(void **state) {
    (void)state;
    Rehearsal rehearsal = {0};
    for (int i = 0; i < 120; i++) {
        pass(&rehearsal, 5, DISK);
        pass(&rehearsal, 25, 0);
    }
    // The burst, and one for each five minutes.
    assert_in_range(rehearsal.diagnosis_count, 19, 20);
    assert_non_null(incident_of(&rehearsal, 9)->note);
    expect_incidents(&rehearsal, 120);
}

static void a_diagnosis_is_not_itself_trouble(void **state) {
    (void)state;
    Reading cpus = {"cpus", .value = 2};
    UseRow row = {RESOURCE_CPU, "all", .saturation.mean = 1, .verdict = VERDICT_SATURATED,
                  .readings = {&cpus, 1, 1}};
    for (unsigned own = 0; own <= 2; own += 2) {
        Rehearsal rehearsal = {.detector.own_threads = own};
        for (uint64_t start = START; start < START + 5 * SECOND; start += SECOND)
            detector_take_sweep(&rehearsal.detector,
                                &(UseReport){start, SECOND, .rows = {&row, 1, 1}}, start,
                                start + SECOND);
        expect_incidents(&rehearsal, !own);
    }
}

static void a_check_is_one_incident_for_as_long_as_it_fails(void **state) {
    (void)state;
    Rehearsal rehearsal = {0};
    for (int minute = 0; minute < 5; minute++) {
        pass(&rehearsal, 60, 0);
        detector_take_check(
            &rehearsal.detector,
            &(CheckResult){"check", .status = minute % 4 ? CHECK_FAIL : CHECK_PASS});
    }
    pass(&rehearsal, 1, 0);
    assert_true(incident_of(&rehearsal, 0)->is_over);
    assert_in_range(incident_of(&rehearsal, 0)->start, START + 59 * SECOND, START + 60 * SECOND);
    assert_int_equal(incident_of(&rehearsal, 0)->end, START + 240 * SECOND);
    expect_incidents(&rehearsal, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stray_seconds_are_no_incident),
        cmocka_unit_test(an_incident_runs_from_its_first_bad_second_to_its_last),
        cmocka_unit_test(an_hour_of_trouble_with_pauses_and_symptoms_is_one_incident),
        cmocka_unit_test(a_full_file_system_hides_nothing),
        cmocka_unit_test(diagnoses_are_limited_however_many_incidents_there_are),
        cmocka_unit_test(a_diagnosis_is_not_itself_trouble),
        cmocka_unit_test(a_check_is_one_incident_for_as_long_as_it_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
