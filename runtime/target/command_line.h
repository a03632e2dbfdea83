// The text of -c, made ready for execve without a shell.
#pragma once

#include "base/diagnostic.h"

typedef struct {
    const char *path;
    Strings words; // a null follows the last
} CommandLine;

// Quotes and backslashes work as in a shell, and nothing is expanded. False after an error.
bool command_line_parse(const char *text, CommandLine *command, Diagnostics *diagnostics);
