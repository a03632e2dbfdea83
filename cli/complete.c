// The first line printed says what else the shell should offer, and the second is the stem. Then
// comes a line for each candidate: the word, a tab and its meaning.
#include "cli/complete.h"

#include <string.h>

#include "base/terminal.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "tools/lab/lesson.h"

// As a shell would, but the last word may be empty, or inside a quote that is still open.
static Strings split_words(Arena *arena, const char *line) {
    Strings words = {0};
    Text word = {0};
    bool is_begun = false;
    for (char quote = 0; *line; line++) {
        if (!quote && strchr(" \t\n", *line)) {
            if (is_begun)
                vec_push(arena, &words, text_finish(&word, arena));
            is_begun = false;
            continue;
        }
        is_begun = true;
        if (quote ? *line == quote : *line == '\'' || *line == '"') {
            quote = (char)(quote ? 0 : *line);
            continue;
        }
        line += *line == '\\' && quote != '\'' && line[1];
        text_add_char(&word, *line);
    }
    vec_push(arena, &words, text_finish(&word, arena));
    return words;
}

static const char *complete_value(Completion *completion, const FlagSummary *flag) {
    static const char *const kinds[][2] = {{"FILE", "files"},
                                           {"FOLDER", "folders"},
                                           {"PATH", "folders"},
                                           {"PID", "pids"},
                                           {"'CMD ARGS'", "commands"}};
    if (equal(flag->value_name, "PROGRAM")) {
        complete_program(completion, completion->stem);
        return "program";
    }
    vec_each (choice, &flag->choices)
        completion_offer(completion, *choice, NULL);
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (equal(flag->value_name, kinds[i][0]))
            return kinds[i][1];
    return "words";
}

static const char *complete_operand(Completion *completion, const Strings *words) {
    const char *command = words->items[1];
    if (words->count == 2) {
        for (const Subcommand *subcommand = subcommands; subcommand->name; subcommand++)
            completion_offer(completion, subcommand->name, subcommand->summary);
        return "files";
    }
    if (equal(command, "lab")) {
        for (const Lesson *const *lesson = lessons; *lesson; lesson++)
            completion_offer(completion, (*lesson)->name, (*lesson)->summary);
        return "words";
    }
    if (!equals_one_of(command, "list", "-l", "-lv"))
        return "files";
    complete_subject(completion, completion->stem, "");
    return "program";
}

static const char *complete_line(Completion *completion, const Strings *words) {
    const char *last = completion->stem = vec_last(words);
    if (words->count < 2)
        return "words";
    FlagSummaries summaries = flags_summarize(completion->arena);
    vec_each (flag, &summaries) {
        size_t length = strlen(flag->word);
        bool is_attached = starts_with(last, flag->word) && last[length] == '=';
        if (flag->value_name &&
            (is_attached || equal(flag->word, words->items[words->count - 2]))) {
            completion->stem += is_attached ? length + 1 : 0;
            return complete_value(completion, flag);
        }
    }
    if (*last != '-')
        return complete_operand(completion, words);
    vec_each (flag, &summaries)
        completion_offer(completion, flag->word, flag->help);
    return "words";
}

int command_complete(Options *options, Diagnostics *diagnostics) {
    Completion completion = {.arena = diagnostics->arena};
    Strings words = split_words(completion.arena, options->program);
    const char *kind = complete_line(&completion, &words);
    Text text = {0};
    text_printf(&text, "%s\n", kind);
    text_add_printable(&text, completion.stem, strlen(completion.stem), true);
    text_printf(&text, "\n%s", text_string(&completion.lines));
    text_free(&completion.lines);
    return print_text(&text, NULL, diagnostics);
}
