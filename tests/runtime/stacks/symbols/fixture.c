#include "tests/runtime/stacks/symbols/fixture.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int fixture_set_up(void **state) {
    Fixture *fixture = *state = calloc(1, sizeof *fixture);
    unsetenv("DEBUGINFOD_URLS");
    fixture->symbols = symbols_open();
    fixture->folder = mkdtemp(arena_strdup(&fixture->arena, "/tmp/useq-symbols-XXXXXX"));
    return fixture->folder ? 0 : -1;
}

int fixture_tear_down(void **state) {
    Fixture *fixture = *state;
    if (fixture->pid) {
        kill(fixture->pid, SIGKILL);
        finish(fixture);
    }
    symbols_close(fixture->symbols);
    shell(fixture, "rm -r %s", fixture->folder);
    arena_free(&fixture->arena);
    free(fixture);
    return 0;
}

void start_steps(Fixture *fixture, const char *const *arguments) {
    int in[2], out[2];
    assert_int_equal(pipe2(in, O_CLOEXEC) | pipe2(out, O_CLOEXEC), 0);
    fixture->pid = fork();
    assert_true(fixture->pid >= 0);
    if (!fixture->pid) {
        char byte;
        if (dup2(in[0], 0) == 0 && dup2(out[1], 1) == 1 && read(0, &byte, 1) == 1)
            execv(arguments[0], (char *const *)arguments);
        _exit(127);
    }
    close(in[0]);
    close(out[1]);
    fixture->to_subject = in[1];
    fixture->from_subject = out[0];
}

void follow(Fixture *fixture) {
    const char *problem = symbols_follow_processes(fixture->symbols, fixture->pid);
    if (problem && geteuid() != 0)
        skip();
    assert_null(problem);
}

void resume(Fixture *fixture) {
    assert_int_equal(write(fixture->to_subject, "", 1), 1);
}

Report hear(Fixture *fixture) {
    Report report;
    assert_int_equal(read(fixture->from_subject, &report, sizeof report), sizeof report);
    return report;
}

void finish(Fixture *fixture) {
    close(fixture->to_subject);
    waitpid(fixture->pid, NULL, 0);
    close(fixture->from_subject);
    fixture->pid = 0;
}

ProcessImage image_of(Report report, uint32_t exec_id) {
    return (ProcessImage){(uint32_t)report.pid, exec_id, report.started};
}

ProcessImage sight(Fixture *fixture, Report report, uint32_t exec_id) {
    ProcessImage image = image_of(report, exec_id);
    symbols_note_sighting(fixture->symbols, image, (ImageSighting){report.time, report.code_end});
    return image;
}

const char *name_of(Fixture *fixture, ProcessImage image, uint64_t address) {
    Frame frame = symbols_user_frame(fixture->symbols, image, address, false);
    return frame.function ? frame.function : "";
}

void shell(Fixture *fixture, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *command = arena_vprintf(&fixture->arena, format, arguments);
    va_end(arguments);
    assert_int_equal(system(arena_printf(&fixture->arena, "cd %s && %s", fixture->folder, command)),
                     0);
}

const char *in_folder(Fixture *fixture, const char *name) {
    return arena_printf(&fixture->arena, "%s/%s", fixture->folder, name);
}
