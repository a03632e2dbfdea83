#include "host/kernel/users.h"

#include <pwd.h>
#include <stdio.h>

#include "base/text.h"
#include "host/kernel/machine.h"

static const struct passwd *find_in_file(const char *path, uid_t uid) {
    FILE *file = fopen(path, "re");
    if (!file)
        return NULL;
    const struct passwd *entry = NULL;
    while ((entry = fgetpwent(file)) && entry->pw_uid != uid)
        continue;
    fclose(file);
    return entry;
}

static const struct passwd *find_here(uid_t uid) {
#ifdef USEQ_STATIC
    // getpwuid() would load the machine's NSS modules, which were built for another C library.
    return find_in_file("/etc/passwd", uid);
#else
    return getpwuid(uid);
#endif
}

UserAccount user_account(Arena *arena, uid_t uid) {
    const struct passwd *entry =
        machine_other_root() ? find_in_file(FIRST_PROCESS_ROOT "/etc/passwd", uid) : NULL;
    entry = entry ? entry : find_here(uid);
    if (!entry)
        return (UserAccount){0};
    return (UserAccount){arena_strdup(arena, entry->pw_name), arena_strdup(arena, entry->pw_dir)};
}
