// Addresses to names, for the kernel and for processes, including those that have gone.
#pragma once

#include "base/frame.h"
#include "base/shape.h"

typedef struct Symbols Symbols;

// Reads nothing yet.
Symbols *symbols_open(void);
void symbols_close(Symbols *symbols);

// From now on, remember what processes map, so that their addresses have names after they exit:
// `pid` and its descendants, or with 0 every process. Returns null, or why that is not possible;
// processes that are still alive get names regardless.
const char *symbols_follow_processes(Symbols *symbols, int pid);
// Readable when symbols_catch_up() has work, or -1.
int symbols_fd(const Symbols *symbols);
void symbols_catch_up(Symbols *symbols);

// Says whether a lookup may wait for a debuginfod server, as it may at first. If not, frames have
// no names until their file has come. True if earlier frames may now have names that they lacked.
bool symbols_follow_downloads(Symbols *symbols, bool may_wait);

// Take sightings from a BPF hash map from ProcessImage to ImageSighting, and delete them, as they
// are needed. Whatever records a ProcessImage must then add one if the map has none: processes that
// were never sighted are forgotten soon after they end. The map must outlast every call below.
void symbols_use_sightings(Symbols *symbols, int map_fd);
// Keeps the names of few files, and reads no DWARF, which gives native code's lines and inlining.
void symbols_economize(Symbols *symbols);
// For a sighting that came some other way.
void symbols_note_sighting(Symbols *symbols, ProcessImage image, ImageSighting sighting);

// The record of processes and their mappings: see tracker.h.
struct Tracker *symbols_tracker(Symbols *symbols);

// The strings last until the close. A return address is looked up one byte earlier, since a call
// may be its function's last instruction; the offset is still that of the address itself. A user
// address may also be that of a global variable.
Frame symbols_kernel_frame(Symbols *symbols, uint64_t address, bool is_return_address);
bool symbols_kernel_was_hidden(const Symbols *symbols);
// For the user, of the files whose debug information was given up. Takes null.
Strings symbols_notes(const Symbols *symbols);
Frame symbols_user_frame(Symbols *symbols, ProcessImage image, uint64_t address,
                         bool is_return_address);
// Appends a frame for each function that was inlined at the address, innermost first, and then that
// of symbols_user_frame(). All have its address, offset and file, and their own lines where known.
void symbols_add_user_frames(Symbols *symbols, ProcessImage image, uint64_t address,
                             bool is_return_address, Arena *arena, Frames *frames);
