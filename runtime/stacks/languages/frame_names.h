// What the words that stand for a language's frames mean. Each is named once, as soon as it is
// first seen, since code is freed and processes end.
#pragma once

#include "runtime/stacks/languages/spaces.h"

typedef struct FrameNames FrameNames;

FrameNames *frame_names_open(void);
void frame_names_close(FrameNames *names);

bool frame_names_has(const FrameNames *names, ProcessImage image, uint64_t word);
// `memory` is the process's.
void frame_names_learn(FrameNames *names, const Space *space, const FrameNote *note,
                       Memory *memory);
// Appends the frames, innermost first. Their strings last until the close.
void frame_names_add(const FrameNames *names, ProcessImage image, uint64_t word, Arena *arena,
                     Frames *frames);
// Given the native frames that a language's frame has called, marks the interpreter's own and drops
// those that tell nothing.
void frame_names_trim_callees(const FrameNames *names, ProcessImage image, Frames *frames);
// Forgets the processes that the tracker has forgotten.
void frame_names_tidy(FrameNames *names, const Tracker *tracker);
