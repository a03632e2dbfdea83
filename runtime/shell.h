// system(): the program's own text is the script, and what was traced is only ever its arguments.
#pragma once

#include "runtime/read/decode.h"

// The arguments of /bin/sh, ending with a null.
char *const *shell_arguments(Decoder *decoder, Arena *arena, const PlanAction *action,
                             const uint8_t *record);
// Runs the shell and appends what it prints. It is killed if `interrupt_fd` becomes readable.
// Returns null, or what went wrong.
const char *shell_run(char *const *arguments, int interrupt_fd, Text *output);
