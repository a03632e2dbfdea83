// Talking with the student, and waiting without missing a reason to stop.
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "host/kernel/stop_signals.h"
#include "host/kernel/wait.h"
#include "tools/lab/session.h"

// Between looks at whether the services are alive.
#define LONGEST_NAP (500 * MILLISECOND)

enum { WIDEST_PARAGRAPH = 100, LONGEST_LINE = 4096 };

void console_open(Session *session, int output_fd) {
    session->output_fd = output_fd;
    session->page = (Page){.text = &session->spoken,
                           .scratch = session->arena,
                           .lasting = session->arena,
                           .terminal = terminal_detect(output_fd)};
    if (session->page.terminal.columns > WIDEST_PARAGRAPH)
        session->page.terminal.columns = WIDEST_PARAGRAPH;
    session->signal_fd = stop_signals_open();
}

void console_close(Session *session) {
    close(session->signal_fd);
    text_free(&session->spoken);
    text_free(&session->typed);
}

// Writes what has been added to the page.
static void console_flush(Session *session) {
    Text *text = &session->spoken;
    for (size_t done = 0; done < text->length;) {
        ssize_t written = write(session->output_fd, text->bytes + done, text->length - done);
        if (written < 0 && errno == EAGAIN) {
            wait_to_write(session->output_fd, NEVER);
        } else if (written < 0) {
            session->ending = "Nobody is reading.";
            break;
        } else {
            done += (size_t)written;
        }
    }
    text->length = 0;
}

void say(Session *session, Ink ink, const char *lead, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    page_add_paragraph(&session->page, ink, lead, arena_vprintf(session->arena, format, arguments));
    va_end(arguments);
    console_flush(session);
}

void say_command(Session *session, const char *command) {
    text_add(&session->spoken, "  ");
    page_add_words(&session->page, INK_KEY, command);
    say_gap(session);
}

void say_gap(Session *session) {
    text_add_char(&session->spoken, '\n');
    console_flush(session);
}

// The terminal sends Ctrl-C to a step as well, and the step says that this is how to stop it. A
// second one is for the lesson.
static bool is_told_to_stop(Session *session) {
    if (!session->yields_ctrl_c)
        return stop_signals_take(session->signal_fd);
    struct signalfd_siginfo signal;
    if (read(session->signal_fd, &signal, sizeof signal) <= 0)
        return false;
    session->yields_ctrl_c = false;
    return signal.ssi_signo != SIGINT || signal.ssi_code != SI_KERNEL;
}

bool console_wait(Session *session, int fd, uint64_t duration) {
    uint64_t until = clock_earlier(clock_after(clock_now(), duration), session->deadline);
    for (bool is_readable = false;;) {
        if (is_told_to_stop(session))
            session->ending = "Stopped.";
        uint64_t now = clock_now();
        if (!session->ending && now >= session->deadline)
            session->ending = "Time is up: -d gives a lesson longer.";
        if (!session->ending && !workload_is_whole(&session->workload, session->diagnostics))
            session->ending = "The shop has broken down.";
        if (session->ending || is_readable || now >= until)
            return is_readable && !session->ending;
        struct pollfd watched[] = {{fd, POLLIN, 0}, {session->signal_fd, POLLIN, 0}};
        wait_for_any(watched, COUNT_OF(watched), clock_earlier(until, now + LONGEST_NAP));
        is_readable = watched[0].revents;
    }
}

// False at the end of the input.
static bool read_more(Session *session) {
    char bytes[256];
    ssize_t count = read(STDIN_FILENO, bytes, sizeof bytes);
    if (count > 0)
        text_append(&session->typed, bytes, (size_t)count);
    return count > 0 || (count < 0 && errno == EAGAIN);
}

static char *take_line(Session *session, size_t length) {
    Text *typed = &session->typed;
    char *line = arena_strndup(session->arena, typed->bytes, length);
    size_t taken = length < typed->length ? length + 1 : length;
    typed->length -= taken;
    memmove(typed->bytes, typed->bytes + taken, typed->length);
    // A transcript should read as the terminal would have.
    if (!isatty(STDIN_FILENO) || !session->page.terminal.is_terminal) {
        page_add_words(&session->page, INK_PLAIN, line);
        say_gap(session);
    }
    return line;
}

char *console_read_line(Session *session) {
    Text *typed = &session->typed;
    text_add_char(&session->spoken, '\n');
    page_add_words(&session->page, INK_HEADING, "lab> ");
    console_flush(session);
    console_wait(session, -1, 0);
    for (bool has_more = true; !session->ending;) {
        const char *end = typed->length ? memchr(typed->bytes, '\n', typed->length) : NULL;
        if (end)
            return take_line(session, (size_t)(end - typed->bytes));
        if (typed->length > LONGEST_LINE || (typed->length && !has_more))
            return take_line(session, typed->length);
        if (!has_more && !session->outlasts_input)
            session->ending = "That is the end of the input.";
        else if (console_wait(session, has_more ? STDIN_FILENO : -1, NEVER))
            has_more = read_more(session);
    }
    say_gap(session);
    return NULL;
}
