// Takes linked programs through the verifier.
#pragma once

#include "runtime/load/attach.h"
#include "runtime/load/object.h"

// Set `arena`; the rest starts zeroed.
typedef struct {
    Arena *arena;
    int own_btf;       // 0 until a program has subprograms
    Table module_btfs; // a module's name to its descriptor
} Loader;

typedef struct {
    const LinkedProgram *linked;
    AttachKind kind;
    const PlanProbe *probe; // the one that it is for, or any if it serves them all
    uint64_t cookie;        // for code that cannot ask the kernel for it
    bool is_for_bulk;
} LoadRequest;

// A descriptor, or a negative errno.
int loader_load(Loader *loader, const LoadRequest *request);
void loader_close(Loader *loader);

typedef struct {
    LoadRequest request;
    int fd; // as from loader_load()
} EarlyLoad;

typedef VEC(EarlyLoad *) EarlyLoads;

// On several CPUs, since the verifier takes most of the time that attaching does. Sorts `loads`.
void loader_load_together(Loader *loader, EarlyLoads *loads);

typedef struct {
    const char *log;
    const char *reason;  // the log's last word on it; may be empty
    bool blames_program; // rather than the place where it was to be attached
    bool is_too_large;   // it is sound, but past one of the kernel's limits
    uint32_t instruction;
} VerifierResult;

// Repeats a load that failed, this time with the log, which is slow.
VerifierResult loader_explain(Loader *loader, const LoadRequest *request);
