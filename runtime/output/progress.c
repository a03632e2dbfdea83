#include "runtime/output/progress.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BAR_WIDTH = 24 };

#define ERASE_REST "\033[K"

Progress progress_open(bool is_quiet) {
    Terminal terminal = terminal_detect(STDERR_FILENO);
    const char *kind = getenv("TERM");
    return (Progress){terminal, .is_wanted = !is_quiet && terminal.is_terminal &&
                                             !(kind && equal(kind, "dumb"))};
}

static bool is_in_background(void) {
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

static void add_bar(Text *line, double done, bool utf8) {
    done = fmin(fmax(done, 0), 1);
    size_t filled = (size_t)(done * BAR_WIDTH);
    text_add(line, utf8 ? "" : "[");
    text_repeat(line, utf8 ? "█" : "#", filled);
    text_repeat(line, utf8 ? "░" : ".", BAR_WIDTH - filled);
    text_printf(line, "%s %3.0f%% ", utf8 ? "" : "]", floor(done * 100));
}

void progress_show(Progress *progress, const char *label, double done) {
    if (!progress->is_wanted || is_in_background())
        return;
    Text line = {0};
    if (!isnan(done))
        add_bar(&line, done, progress->terminal.utf8);
    text_add_printable(&line, label, strlen(label), progress->terminal.utf8);
    // A line that wraps cannot be redrawn. A cut falls before a character's first byte.
    while (line.length && display_width(line.bytes, line.length) >= progress->terminal.columns)
        while (--line.length && is_continuation(line.bytes[line.length]))
            continue;
    fprintf(stderr, "\r%.*s" ERASE_REST, (int)line.length, text_string(&line));
    progress->is_drawn = true;
    text_free(&line);
}

void progress_erase(Progress *progress) {
    if (progress->is_drawn)
        fputs("\r" ERASE_REST, stderr);
    progress->is_drawn = false;
}
