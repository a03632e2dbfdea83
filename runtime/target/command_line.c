#include "runtime/target/command_line.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char SPACES[] = " \t\n";

// Returns where the word ends, or null if a quote is left open.
static const char *read_word(const char *at, Text *word) {
    char quote = '\0';
    for (; *at && (quote || !strchr(SPACES, *at)); at++) {
        bool escapes =
            *at == '\\' && at[1] && (!quote || (quote == '"' && strchr("\"\\$`\n", at[1])));
        if (escapes && *++at == '\n')
            continue;
        if (!escapes && *at == quote)
            quote = '\0';
        else if (!escapes && !quote && (*at == '"' || *at == '\''))
            quote = *at;
        else
            text_add_char(word, *at);
    }
    return quote ? NULL : at;
}

static bool split(const char *text, Strings *words, Diagnostics *diagnostics) {
    for (const char *at = text + strspn(text, SPACES); *at; at += strspn(at, SPACES)) {
        Text word = {0};
        const char *end = read_word(at, &word);
        vec_push(diagnostics->arena, words, text_finish(&word, diagnostics->arena));
        if (!end) {
            report_error(diagnostics, NO_SPAN, "the command of -c has a quote that is not closed");
            return false;
        }
        const char *written = arena_strndup(diagnostics->arena, at, (size_t)(end - at));
        if (equals_one_of(written, "|", "||", "&&", "&", ">", ">>", "<", "2>", "2>&1"))
            diagnostic_help(report_warning(diagnostics, NO_SPAN,
                                           "-c uses no shell, so `%s` is just an argument",
                                           vec_last(words)),
                            "for a pipe or a redirection, write -c 'sh -c \"...\"'");
        at = end;
    }
    if (!words->count)
        report_error(diagnostics, NO_SPAN, "-c needs a command");
    return words->count > 0;
}

// Returns 0 or an errno.
static int check_executable(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0 || access(path, X_OK) != 0)
        return errno;
    return S_ISDIR(status.st_mode) ? EISDIR : 0;
}

static const char *search_path(Arena *arena, const char *name) {
    const char *setting = getenv("PATH");
    char *folders = arena_strdup(arena, setting ? setting : "/usr/local/bin:/usr/bin:/bin");
    for (const char *folder; (folder = strsep(&folders, ":"));) {
        const char *path = arena_printf(arena, "%s/%s", *folder ? folder : ".", name);
        if (check_executable(path) == 0)
            return path;
    }
    return NULL;
}

bool command_line_parse(const char *text, CommandLine *command, Diagnostics *diagnostics) {
    Arena *arena = diagnostics->arena;
    *command = (CommandLine){0};
    if (!split(text, &command->words, diagnostics))
        return false;
    vec_push(arena, &command->words, NULL);
    command->words.count--;

    const char *name = command->words.items[0];
    command->path = strchr(name, '/') ? name : search_path(arena, name);
    if (!command->path) {
        Diagnostic *diagnostic =
            report_error(diagnostics, NO_SPAN, "cannot run `%s`: it is not on PATH", name);
        if (check_executable(name) == 0)
            diagnostic_help(diagnostic, "did you mean `./%s`?", name);
        return false;
    }
    int error = check_executable(command->path);
    if (error)
        report_error(diagnostics, NO_SPAN, "cannot run `%s`: %s", name, strerror(error));
    return !error;
}
