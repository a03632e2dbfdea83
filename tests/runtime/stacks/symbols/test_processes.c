// Following processes, and telling their images apart.
#include <bpf/bpf.h>
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/text.h"
#include "host/kernel/clock.h"
#include "runtime/stacks/symbols/tracker.h"
#include "tests/runtime/stacks/symbols/fixture.h"

static void a_living_process_needs_no_following(void **state) {
    start(*state, MOVABLE, "report", "wait");
    resume(*state);
    Report report = hear(*state);
    assert_string_equal(name_of(*state, image_of(report, 3), report.function), "movable");
    report.time = report.started -= NANOSECONDS_PER_SECOND; // an earlier process with that pid
    assert_string_equal(name_of(*state, image_of(report, 3), report.function), "");
    assert_string_equal(name_of(*state, sight(*state, report, 3), report.function), "");
}

static void an_unseen_exec_gives_no_wrong_name(void **state) {
    start(*state, ALPHA, "report", "exec", OMEGA, "report", "wait");
    resume(*state);
    Report first = hear(*state), second = hear(*state);
    assert_string_equal(name_of(*state, sight(*state, first, 1), first.function), "");
    assert_string_equal(name_of(*state, sight(*state, second, 2), second.function), "omega");
}

static void sightings_tell_images_apart(void **state) {
    start_followed(*state, ALPHA, "report", "exec", OMEGA, "report");
    Report first = hear(*state), second = hear(*state);
    finish(*state);
    assert_int_equal(first.function, second.function);
    assert_string_equal(name_of(*state, image_of(first, 41), first.function), "");
    assert_string_equal(name_of(*state, sight(*state, second, 42), first.function), "omega");
    assert_string_equal(name_of(*state, sight(*state, first, 41), first.function), "alpha");
}

static void an_address_with_one_meaning_needs_no_sighting(void **state) {
    start_followed(*state, MOVABLE, "fork", "exec", ALPHA, "report");
    Report report = hear(*state);
    finish(*state);
    assert_string_equal(name_of(*state, image_of(report, 9), report.function), "alpha");
}

static void a_fork_inherits_mappings(void **state) {
    start_followed(*state, MOVABLE, "load", SUBJECTS "/libfirst.so", "fork", "fork", "report");
    Report report = hear(*state);
    finish(*state);
    ProcessImage image = sight(*state, report, 1);
    assert_string_equal(name_of(*state, image, report.function), "movable");
    assert_string_equal(name_of(*state, image, report.loaded), "first");
}

static void follows_children_and_threads_that_were_there_before(void **state) {
    start(*state, MOVABLE, "fork", "thread", "report", "wait", "load", SUBJECTS "/libfirst.so",
          "report");
    resume(*state);
    hear(*state);
    follow(*state);
    resume(*state);
    Report report = hear(*state);
    finish(*state);
    ProcessImage image = sight(*state, report, 1);
    assert_string_equal(name_of(*state, image, report.function), "movable");
    assert_string_equal(name_of(*state, image, report.loaded), "first");
}

static void an_address_that_two_libraries_had_has_no_name(void **state) {
    start_followed(*state, MOVABLE, "load", SUBJECTS "/libfirst.so", "report", "wait", "unload",
                   "load", SUBJECTS "/libother.so", "report", "fork", "report");
    Report first = hear(*state);
    ProcessImage image = sight(*state, first, 1);
    assert_string_equal(name_of(*state, image, first.loaded), "first");
    resume(*state);
    Report other = hear(*state), child = hear(*state);
    finish(*state);
    if (first.loaded != other.loaded)
        skip();
    assert_string_equal(name_of(*state, image, first.loaded), "");
    assert_string_equal(name_of(*state, sight(*state, child, 1), first.loaded), "other");
}

static void a_reused_pid_is_another_process(void **state) {
    Fixture *fixture = *state;
    if (geteuid() != 0)
        skip();
    start_followed(fixture, ALPHA, "twins", OMEGA);
    Report first = hear(fixture), second = hear(fixture);
    finish(fixture);
    assert_int_equal(first.pid, second.pid);
    assert_string_equal(name_of(fixture, image_of(first, 1), first.function), "alpha");
    assert_string_equal(name_of(fixture, sight(fixture, second, 2), first.function), "omega");
    assert_string_equal(name_of(fixture, sight(fixture, first, 1), first.function), "alpha");
}

static void an_exec_that_was_lost_gives_no_wrong_name(void **state) {
    start_followed(*state, ALPHA, "report", "flood", "exec", OMEGA, "report");
    Report first = hear(*state), second = hear(*state);
    finish(*state);
    assert_string_equal(name_of(*state, image_of(second, 2), second.function), "");
    assert_string_equal(name_of(*state, sight(*state, second, 2), second.function), "");
    assert_string_equal(name_of(*state, sight(*state, first, 1), first.function), "alpha");
}

static void recovers_a_lost_exec_from_proc(void **state) {
    start_followed(*state, ALPHA, "report", "flood", "exec", OMEGA, "report", "wait");
    Report first = hear(*state), second = hear(*state);
    assert_string_equal(name_of(*state, sight(*state, second, 2), second.function), "omega");
    assert_string_equal(name_of(*state, sight(*state, first, 1), first.function), "alpha");
}

static void recovers_a_lost_mapping_from_proc(void **state) {
    Fixture *fixture = *state;
    start_followed(fixture, MOVABLE, "report", "wait", "flood", "load", SUBJECTS "/libfirst.so",
                   "report", "wait");
    ProcessImage image = sight(fixture, hear(fixture), 1);
    resume(fixture);
    Report report = hear(fixture);
    symbols_catch_up(fixture->symbols);
    finish(fixture);
    assert_string_equal(name_of(fixture, image, report.function), "movable");
    assert_string_equal(name_of(fixture, image, report.loaded), "first");
}

static void takes_sightings_from_a_bpf_map(void **state) {
    Fixture *fixture = *state;
    int map = bpf_map_create(BPF_MAP_TYPE_HASH, NULL, sizeof(ProcessImage), sizeof(ImageSighting),
                             8, NULL);
    if (map < 0)
        skip();
    symbols_use_sightings(fixture->symbols, map);
    start_followed(fixture, ALPHA, "report", "exec", OMEGA, "report");
    Report reports[2];
    ProcessImage images[2];
    for (uint32_t i = 0; i < 2; i++) {
        reports[i] = hear(fixture);
        images[i] = image_of(reports[i], i);
        ImageSighting sighting = {reports[i].time, reports[i].code_end};
        assert_int_equal(bpf_map_update_elem(map, &images[i], &sighting, BPF_NOEXIST), 0);
    }
    finish(fixture);
    assert_string_equal(name_of(fixture, images[0], reports[0].function), "alpha");
    assert_string_equal(name_of(fixture, images[1], reports[1].function), "omega");
    assert_int_not_equal(bpf_map_get_next_key(map, NULL, images), 0);
    close(map);
}

static void wakes_for_news_and_then_rests(void **state) {
    Fixture *fixture = *state;
    start_followed(fixture, MOVABLE, "report");
    struct pollfd news = {.fd = symbols_fd(fixture->symbols), .events = POLLIN};
    assert_int_equal(poll(&news, 1, 30000), 1);
    finish(fixture);
    int wakings = 0;
    for (; wakings < 10 && poll(&news, 1, 0) == 1; wakings++)
        symbols_catch_up(fixture->symbols);
    assert_true(wakings < 10);
}

static size_t count_images(const Tracker *tracker) {
    size_t count = 0;
    const Image *image;
    TAILQ_FOREACH(image, &tracker_images(tracker)->oldest_first, in_order) {
        count++;
    }
    return count;
}

static void remembers_each_image(void **state) {
    Fixture *fixture = *state;
    start_followed(fixture, MOVABLE, "load", SUBJECTS "/libfirst.so", "churn", "10");
    finish(fixture);
    symbols_catch_up(fixture->symbols);
    // Before the exec, after it, and the forks.
    assert_int_equal(count_images(symbols_tracker(fixture->symbols)), 12);
}

static void forgets_unsighted_processes_first(void **state) {
    Fixture *fixture = *state;
    Tracker *tracker = symbols_tracker(fixture->symbols);
    start_followed(fixture, MOVABLE, "report", "exec", ALPHA, "churn", "20");
    Report report = hear(fixture);
    finish(fixture);
    ProcessImage image = sight(fixture, report, 1);
    tracker_tidy(tracker, (Retention){.memory = 2000, .unidentified_life = UINT64_MAX});
    assert_in_range(count_images(tracker), 2, 2000 / sizeof(Image));
    tracker_tidy(tracker, (Retention){.memory = 2000});
    assert_int_equal(count_images(tracker), 1);
    assert_string_equal(name_of(fixture, image, report.function), "movable");
    tracker_tidy(tracker, (Retention){0});
    assert_int_equal(count_images(tracker), 0);
    assert_string_equal(name_of(fixture, image, report.function), "");
}

static void finds_a_file_again_after_letting_it_go(void **state) {
    Fixture *fixture = *state;
    struct rlimit usual;
    getrlimit(RLIMIT_NOFILE, &usual);
    symbols_close(fixture->symbols);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, usual.rlim_max}); // leaves room to hold one
    fixture->symbols = symbols_open();
    setrlimit(RLIMIT_NOFILE, &usual);
    start_followed(fixture, MOVABLE, "report");
    Report report = hear(fixture);
    finish(fixture);
    ProcessImage image = sight(fixture, report, 1);
    assert_string_equal(name_of(fixture, image, report.function), "movable");
    assert_string_equal(name_of(fixture, image, report.in_libc), "qsort");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_living_process_needs_no_following),
        FIXTURE_TEST(an_unseen_exec_gives_no_wrong_name),
        FIXTURE_TEST(sightings_tell_images_apart),
        FIXTURE_TEST(an_address_with_one_meaning_needs_no_sighting),
        FIXTURE_TEST(a_fork_inherits_mappings),
        FIXTURE_TEST(follows_children_and_threads_that_were_there_before),
        FIXTURE_TEST(an_address_that_two_libraries_had_has_no_name),
        FIXTURE_TEST(a_reused_pid_is_another_process),
        FIXTURE_TEST(an_exec_that_was_lost_gives_no_wrong_name),
        FIXTURE_TEST(recovers_a_lost_exec_from_proc),
        FIXTURE_TEST(recovers_a_lost_mapping_from_proc),
        FIXTURE_TEST(takes_sightings_from_a_bpf_map),
        FIXTURE_TEST(wakes_for_news_and_then_rests),
        FIXTURE_TEST(remembers_each_image),
        FIXTURE_TEST(forgets_unsighted_processes_first),
        FIXTURE_TEST(finds_a_file_again_after_letting_it_go),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
