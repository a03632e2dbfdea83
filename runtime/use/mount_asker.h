// Asks file systems for their space from a process of its own. A thread would not do: one that
// waits for a hung FUSE server cannot be killed, and would keep useq from ending.
#pragma once

#include "runtime/use/mount_survey.h"

typedef struct MountAsker MountAsker;

// Asks directly. ENOENT stands also for a mount that another one hides.
MountSpace mount_space(const Mount *mount);
MountSpace unknown_space(int error);

// Null when it cannot start.
MountAsker *mount_asker_start(const Mount *mounts, size_t count);
// Null until that mount has answered.
const MountSpace *mount_asker_answer(const MountAsker *asker, size_t index);
// For all the answers, or for this long.
void mount_asker_wait(const MountAsker *asker, int milliseconds);
void mount_asker_close(MountAsker *asker);
