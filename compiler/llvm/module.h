// What the files of this folder share.
#pragma once

#include <llvm-c/Core.h>
#include <llvm-c/DebugInfo.h>
#include <string.h>

#include "base/table.h"
#include "compiler/llvm/ir.h"

#define WITH_LENGTH(text) text, strlen(text)

struct Ir {
    Arena *arena;
    LLVMContextRef context;
    LLVMModuleRef module;
    LLVMBuilderRef builder, entry_builder;
    LLVMTypeRef word, address;
    LLVMDIBuilderRef debug;
    LLVMMetadataRef debug_file, debug_signature;
    IrValue function;
    unsigned line;
    Table constants;
    size_t length; // of its finished programs
    bool has_long_function;
    IrResult result;
};

void ir_add_attribute(Ir *ir, IrValue function, const char *name);

// ---- long_functions.c
// Before the optimiser.
void ir_share_variables(Ir *ir, IrValue function);
// After it.
void ir_cut_long_runs(Ir *ir, IrValue function);
