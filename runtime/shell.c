#include "runtime/shell.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <unistd.h>

#include "host/kernel/wait.h"
#include "runtime/read/printf.h"
#include "runtime/target/process.h"

// The output is held until the command ends, so one that never stops printing needs a bound.
enum { MAX_OUTPUT = 64 << 20, READ_SIZE = 16384 };

// What is open at some place in a script, innermost last: quotes of either kind, and `$(`.
typedef Text Nesting;

static int innermost(const Nesting *nesting) {
    return nesting->length ? nesting->bytes[nesting->length - 1] : '\0';
}

static void follow_quotes(Nesting *nesting, const char *script) {
    for (const char *at = script; *at; at++) {
        int open = innermost(nesting);
        if (*at == (open == '(' ? ')' : open))
            nesting->length--;
        else if (open == '\'')
            continue;
        else if (*at == '\\' && at[1])
            at++;
        else if (*at == '$' && at[1] == '(')
            text_add_char(nesting, *++at);
        else if (*at == '"' || *at == '`' || (open != '"' && (*at == '\'' || *at == '(')))
            text_add_char(nesting, *at);
    }
}

char *const *shell_arguments(Decoder *decoder, Arena *arena, const PlanAction *action,
                             const uint8_t *record) {
    enum { SCRIPT = 2, FIRST_PARAMETER = 4 };
    char **arguments = arena_array(arena, char *, FIRST_PARAMETER + action->format.count + 1);
    arguments[0] = arguments[FIRST_PARAMETER - 1] = "sh";
    arguments[1] = "-c";
    Text script = {0};
    Nesting nesting = {0};
    size_t next = 0, parameters = 0;
    vec_each (piece, &action->format) {
        text_add(&script, piece->text);
        follow_quotes(&nesting, piece->text);
        if (!piece->conversion)
            continue;
        // Digits are harmless, and as a parameter they could not name a descriptor.
        bool is_text = strchr("src", piece->conversion);
        Text parameter = {0};
        printf_convert(is_text ? &parameter : &script, decoder, arena, piece,
                       &action->arguments->members.items[next++], record);
        if (!is_text)
            continue;
        arguments[FIRST_PARAMETER + parameters++] = text_finish(&parameter, arena);
        // This form is one word both inside and outside double quotes.
        const char *quote = innermost(&nesting) == '\'' ? "'" : "";
        text_printf(&script, "%s${%zu+\"${%zu}\"}%s", quote, parameters, parameters, quote);
    }
    text_free(&nesting);
    arguments[SCRIPT] = text_finish(&script, arena);
    return arguments;
}

// Returns 0 or an errno.
static int spawn(char *const *arguments, int output_fd, pid_t *pid) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int error = posix_spawn(pid, "/bin/sh", &actions, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

// False if interrupted first.
static bool wait_readable(int fd, int interrupt_fd) {
    struct pollfd watched[] = {{fd, POLLIN, 0}, {interrupt_fd, POLLIN, 0}};
    while (!wait_for_any(watched, COUNT_OF(watched), NEVER) && errno == EINTR)
        continue;
    return !watched[1].revents;
}

// False if the output did not reach its end.
static bool read_output(int fd, int interrupt_fd, Text *output) {
    char bytes[READ_SIZE];
    while (output->length < MAX_OUTPUT && wait_readable(fd, interrupt_fd)) {
        ssize_t got = read(fd, bytes, sizeof bytes);
        if (got <= 0)
            return true;
        text_append(output, bytes, (size_t)got);
    }
    return false;
}

const char *shell_run(char *const *arguments, int interrupt_fd, Text *output) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return strerror(errno);
    pid_t pid = 0;
    int error = spawn(arguments, ends[1], &pid);
    close(ends[1]);
    if (!error) {
        TargetProcess shell = process_of_child(pid);
        if (read_output(ends[0], interrupt_fd, output) && shell.fd >= 0)
            wait_readable(shell.fd, interrupt_fd);
        process_close(&shell);
    }
    close(ends[0]);
    return error ? strerror(error) : output->length >= MAX_OUTPUT ? "it printed too much" : NULL;
}
