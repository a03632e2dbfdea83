// The machine's user accounts.
#pragma once

#include <sys/types.h>

#include "base/arena.h"

typedef struct {
    const char *name, *home; // null if there is no such user
} UserAccount;

UserAccount user_account(Arena *arena, uid_t uid);
