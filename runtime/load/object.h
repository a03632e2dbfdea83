// The compiler's ELF objects, taken as one: finds a program and links it, as base/plan.h describes.
#pragma once

#include "runtime/load/maps.h"

typedef struct Object Object;

// Where a function of the object stands in a linked program.
typedef struct {
    const char *section;
    uint32_t first_in_section, first, length; // in instructions
    bool is_global;                           // the verifier checks it apart from its callers
} Placement;

typedef struct {
    const char *symbol;
    VEC(struct bpf_insn) code;
    VEC(Placement) functions;   // the program itself, then its subprograms
    VEC(uint32_t) index_loads;  // the instructions that want PlanProbe.index
    VEC(uint32_t) cookie_loads; // and those that want its cookie
} LinkedProgram;

// The object lives in `arena`, and needs closing too. Null if it cannot be read.
Object *object_open(Arena *arena, const Plan *plan, const Maps *maps);
void object_close(Object *object);

// Returns null, or what is wrong with the object.
const char *object_link(Object *object, const char *symbol, LinkedProgram *program);
// The text that an instruction came from, or NO_SPAN.
Span object_source_of(const Object *object, const LinkedProgram *program, uint32_t instruction);
