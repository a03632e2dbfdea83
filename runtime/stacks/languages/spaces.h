// Finds the language that an address space runs, and tells probes how to walk its frames.
//
// A runtime is noticed when a process maps a file with a telling name, or the target's program; and
// any other when a stack first passes through it. So a run that meets none reads no more files.
#pragma once

#include "runtime/load/maps.h"
#include "runtime/stacks/languages/language.h"
#include "runtime/stacks/symbols/tracker.h"

typedef struct Spaces Spaces;

typedef struct {
    SpaceKey key;
    SpaceLayout layout;
    const Language *language; // null if it has none
    const void *runtime;      // from Language.describe()
    MappedFile *file;         // that holds it
    const char *folders[2];   // see Naming
} Space;

// From now on it hears of the tracker's mappings. `layouts` is the probes' map.
Spaces *spaces_open(Tracker *tracker, const Map *layouts, bool has_target, bool has_loops);
void spaces_close(Spaces *spaces);
// For a file that the target is about to map: Node's symbols take longer to read than it to start.
void spaces_expect(Spaces *spaces, const char *path);

// Null if probes have been told nothing of it. It lasts until the tracker next catches up.
const Space *spaces_find(const Spaces *spaces, SpaceKey key);
// For a file that a stack has passed through.
void spaces_examine_file(Spaces *spaces, MappedFile *file);
// For a process in which a probe has met generated code: tells probes what it is, unless a runtime
// is still starting. `remapped` may be null.
void spaces_settle(Spaces *spaces, const Image *image, SpaceKey key, const RemappedCode *remapped);
// Why some processes have only native frames, once for each file.
Strings spaces_problems(const Spaces *spaces);
