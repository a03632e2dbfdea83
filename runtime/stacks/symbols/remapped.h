// Code that a program has copied onto anonymous or huge pages, at the addresses where it was. It
// then counts as a mapping of its file.
#pragma once

#include "runtime/stacks/symbols/images.h"

// Whether the region could hold such a copy: it has no file of its own, or one in name only.
bool remapped_may_be(const Region *region);
// For a region that has just been mapped. Gives the mapping that it has replaced, with a reference
// to its file, or is false.
bool remapped_over(const Image *image, const Region *region, Mapping *mapping);
// For a region that /proc shows beside `neighbour`, which need not be code. The mapping's file is
// the neighbour's. Finds its offset, and is true if the process has that file's bytes there.
bool remapped_beside(int thread, const Region *neighbour, Mapping *mapping);
