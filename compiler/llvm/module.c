// The module: its functions, and their way through the optimiser and the BPF back end.
#include "compiler/llvm/module.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/ErrorHandling.h>
#include <llvm-c/Support.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/parallel.h"

// instcombine and simplifycfg's speculation are left out. They merge loads through different kinds
// of pointer and fold null tests into arithmetic, which the verifier refuses, and they are most of
// the cost of the usual pipeline.
#define TIDY "simplifycfg<no-speculate-blocks;no-simplify-cond-branch>"
// sroa would do all of this alone, but more slowly.
#define PROMOTE TIDY ",mem2reg,sroa"
static const char PASSES[] =
    "function(" PROMOTE ",early-cse<memssa>,sccp,jump-threading,instsimplify,dse,adce," TIDY
    "),globaldce";
// Threading jumps takes memory by the square of the number of branches.
static const char LONG_FUNCTION_PASSES[] =
    "function(" PROMOTE ",early-cse,sccp,instsimplify,adce," TIDY "),globaldce";
static const char MIN_PASSES[] = "function(sroa,sccp,adce," TIDY "),globaldce";

enum { LONG_FUNCTION = 6000 }; // instructions, before optimising

// Checking the IR takes a thirtieth of the time, and only a bug in useq could fail it.
#ifdef USEQ_SANITIZE
enum { VERIFIES = true };
#else
enum { VERIFIES = false };
#endif

static void fail(Ir *ir, const char *message) {
    if (!ir->result.failure.length)
        text_add(&ir->result.failure, message);
}

static void note_error(LLVMDiagnosticInfoRef info, void *context) {
    if (LLVMGetDiagInfoSeverity(info) != LLVMDSError)
        return;
    char *message = LLVMGetDiagInfoDescription(info);
    fail(context, message);
    LLVMDisposeMessage(message);
}

static void give_up(const char *reason) {
    if (strstr(reason, "out of insn range"))
        fputs("error: a block is too long: BPF cannot jump over more than 32767 instructions\n"
              "  = help: split it into several blocks\n",
              stderr);
    else
        fprintf(stderr, "error: LLVM cannot compile this, which is a bug in useq: %s\n", reason);
    _Exit(1);
}

static void start_llvm(void) {
    if (LLVMGetFirstTarget())
        return;
    LLVMInitializeBPFTargetInfo();
    LLVMInitializeBPFTarget();
    LLVMInitializeBPFTargetMC();
    LLVMInitializeBPFAsmPrinter();
    LLVMInitializeBPFAsmParser();
    LLVMInstallFatalErrorHandler(give_up);
    // The C interface passes over a flag that it does not know, in silence.
    static const char *const options[] = {
        "useq",
        // Merged tails would use one instruction with two kinds of pointer.
        "-disable-branch-fold",
        // Linux 6.1 refuses a loop that falls through into its first block, so blocks keep the
        // order in which they were made.
        "-disable-block-placement",
        // These take time, with their analyses, and leave our code no shorter.
        "-disable-lsr", "-disable-mergeicmps", "-disable-constant-hoisting",
        "-disable-machine-licm", "-disable-machine-cse", "-disable-peephole", "-disable-copyprop",
        "-disable-early-taildup", "-disable-tail-duplicate", "-disable-postra-machine-licm",
        "-disable-postra-machine-sink", "-disable-post-ra", "-disable-machine-sink",
        "-disable-machine-dce"};
    LLVMParseCommandLineOptions(COUNT_OF(options), options, NULL);
}

// Line numbers only: they lead from a verifier's refusal back to the script.
static void open_debug_info(Ir *ir) {
    ir->debug = LLVMCreateDIBuilder(ir->module);
    ir->debug_file =
        LLVMDIBuilderCreateFile(ir->debug, WITH_LENGTH("useq"), WITH_LENGTH("/dev/null"));
    LLVMDIBuilderCreateCompileUnit(ir->debug, LLVMDWARFSourceLanguageC, ir->debug_file,
                                   WITH_LENGTH("useq"), true, "", 0, 0, "", 0,
                                   LLVMDWARFEmissionLineTablesOnly, 0, false, false, "", 0, "", 0);
    LLVMMetadataRef no_result = NULL;
    ir->debug_signature =
        LLVMDIBuilderCreateSubroutineType(ir->debug, ir->debug_file, &no_result, 1, LLVMDIFlagZero);
    IrValue version =
        LLVMConstInt(LLVMInt32TypeInContext(ir->context), LLVMDebugMetadataVersion(), false);
    LLVMAddModuleFlag(ir->module, LLVMModuleFlagBehaviorWarning, WITH_LENGTH("Debug Info Version"),
                      LLVMValueAsMetadata(version));
}

Ir *ir_open(Arena *arena) {
    start_llvm();
    Ir *ir = arena_new(arena, Ir);
    ir->arena = arena;
    ir->context = LLVMContextCreate();
    LLVMContextSetDiagnosticHandler(ir->context, note_error, ir);
    ir->module = LLVMModuleCreateWithNameInContext("useq", ir->context);
    LLVMSetTarget(ir->module, "bpfel");
    LLVMSetDataLayout(ir->module, "e-m:e-p:64:64-i64:64-i128:128-n32:64-S128");
    ir->builder = LLVMCreateBuilderInContext(ir->context);
    ir->entry_builder = LLVMCreateBuilderInContext(ir->context);
    ir->word = LLVMInt64TypeInContext(ir->context);
    ir->address = LLVMPointerTypeInContext(ir->context, 0);
    open_debug_info(ir);
    return ir;
}

void ir_close(Ir *ir) {
    LLVMDisposeDIBuilder(ir->debug);
    LLVMDisposeBuilder(ir->builder);
    LLVMDisposeBuilder(ir->entry_builder);
    LLVMDisposeModule(ir->module);
    LLVMContextDispose(ir->context);
}

IrValue ir_begin_function(Ir *ir, const char *name, unsigned parameter_count) {
    LLVMTypeRef parameters[] = {ir->word, ir->word, ir->word, ir->word, ir->word};
    ir->function = LLVMAddFunction(ir->module, name,
                                   LLVMFunctionType(ir->word, parameters, parameter_count, false));
    LLVMSetLinkage(ir->function, LLVMInternalLinkage);
    ir_add_attribute(ir, ir->function, "nounwind");
    LLVMAddTargetDependentFunctionAttr(ir->function, "no-jump-tables", "true");
    LLVMSetSubprogram(ir->function,
                      LLVMDIBuilderCreateFunction(ir->debug, ir->debug_file, WITH_LENGTH(name), "",
                                                  0, ir->debug_file, ir->line, ir->debug_signature,
                                                  false, true, ir->line, LLVMDIFlagZero, true));
    // The first block holds only the stack's slots.
    LLVMPositionBuilderAtEnd(ir->builder, ir_block(ir));
    ir_set_line(ir, ir->line);
    ir_enter(ir, ir_block(ir));
    return ir->function;
}

IrValue ir_begin_program(Ir *ir, const char *name) {
    ir_begin_function(ir, name, 1);
    LLVMSetLinkage(ir->function, LLVMExternalLinkage);
    LLVMSetSection(ir->function, arena_printf(ir->arena, "program/%s", name));
    return ir->function;
}

IrValue ir_parameter(Ir *ir, unsigned index) {
    return LLVMGetParam(ir->function, index);
}

void ir_resume(Ir *ir, IrPosition position) {
    ir->function = position.function;
    LLVMPositionBuilderAtEnd(ir->builder, position.block);
    ir_set_line(ir, position.line);
}

void ir_set_line(Ir *ir, unsigned line) {
    ir->line = line;
    if (ir->function)
        LLVMSetCurrentDebugLocation2(
            ir->builder, LLVMDIBuilderCreateDebugLocation(ir->context, line, 0,
                                                          LLVMGetSubprogram(ir->function), NULL));
}

static void end_unreached_blocks(Ir *ir) {
    LLVMSetCurrentDebugLocation2(ir->builder, NULL);
    for (IrValue function = LLVMGetFirstFunction(ir->module); function;
         function = LLVMGetNextFunction(function)) {
        for (IrBlock block = LLVMGetFirstBasicBlock(function); block;
             block = LLVMGetNextBasicBlock(block)) {
            if (LLVMGetBasicBlockTerminator(block))
                continue;
            LLVMPositionBuilderAtEnd(ir->builder, block);
            LLVMBuildUnreachable(ir->builder);
        }
    }
}

static size_t length_of(IrValue function) {
    size_t length = 0;
    for (IrBlock block = LLVMGetFirstBasicBlock(function); block;
         block = LLVMGetNextBasicBlock(block))
        for (IrValue at = LLVMGetFirstInstruction(block); at; at = LLVMGetNextInstruction(at))
            length++;
    return length;
}

size_t ir_end_program(Ir *ir, IrValue program) {
    size_t total = 0;
    for (IrValue function = program; function; function = LLVMGetNextFunction(function)) {
        size_t length = length_of(function);
        ir->has_long_function |= length > LONG_FUNCTION;
        total += length;
    }
    ir->length += total;
    return total;
}

size_t ir_length(const Ir *ir) {
    return ir->length;
}

static void optimise(Ir *ir, LLVMTargetMachineRef machine, const char *passes) {
    char *message = NULL;
    if (VERIFIES && LLVMVerifyModule(ir->module, LLVMReturnStatusAction, &message))
        fail(ir, message);
    LLVMDisposeMessage(message);
    if (ir->result.failure.length)
        return;
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMErrorRef error = LLVMRunPasses(ir->module, passes, machine, options);
    LLVMDisposePassBuilderOptions(options);
    if (error) {
        fail(ir, message = LLVMGetErrorMessage(error));
        LLVMDisposeErrorMessage(message);
    }
}

static void emit(Ir *ir, LLVMTargetMachineRef machine, IrOutput output) {
    char *message = NULL;
    LLVMMemoryBufferRef buffer = NULL;
    // People read the other two.
    if (output != IR_OBJECT)
        LLVMStripModuleDebugInfo(ir->module);
    if (output == IR_TEXT) {
        text_add(&ir->result.output, message = LLVMPrintModuleToString(ir->module));
    } else if (LLVMTargetMachineEmitToMemoryBuffer(
                   machine, ir->module, output == IR_OBJECT ? LLVMObjectFile : LLVMAssemblyFile,
                   &message, &buffer)) {
        fail(ir, message);
    } else {
        text_append(&ir->result.output, LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer));
        LLVMDisposeMemoryBuffer(buffer);
    }
    LLVMDisposeMessage(message);
}

static void find_atomic_result(Ir *ir) {
    for (IrValue function = LLVMGetFirstFunction(ir->module); function;
         function = LLVMGetNextFunction(function))
        for (IrBlock block = LLVMGetFirstBasicBlock(function); block;
             block = LLVMGetNextBasicBlock(block))
            for (IrValue at = LLVMGetFirstInstruction(block); at; at = LLVMGetNextInstruction(at))
                if (LLVMIsAAtomicRMWInst(at) && LLVMGetFirstUse(at)) {
                    ir->result.uses_atomic_result = true;
                    ir->result.atomic_line = LLVMGetDebugLocLine(at);
                    return;
                }
}

typedef struct {
    Ir *const *modules;
    const IrOptions *options;
    const char *passes;
} Finishing;

// Modules share nothing, so this may run on any thread. It must leave the arena alone.
static void finish_module(void *context, size_t index) {
    const Finishing *finishing = context;
    Ir *ir = finishing->modules[index];
    end_unreached_blocks(ir);
    LLVMDIBuilderFinalize(ir->debug);
    for (IrValue function = LLVMGetFirstFunction(ir->module); ir->has_long_function && function;
         function = LLVMGetNextFunction(function))
        if (length_of(function) > LONG_FUNCTION)
            ir_share_variables(ir, function);
    // v3 has atomics that return a value. It uses those only where the value is needed.
    LLVMTargetMachineRef machine =
        LLVMCreateTargetMachine(LLVMGetTargetFromName("bpfel"), "bpfel", "v3", "",
                                LLVMCodeGenLevelLess, LLVMRelocPIC, LLVMCodeModelDefault);
    optimise(ir, machine, finishing->passes);
    if (!ir->result.failure.length) {
        for (IrValue function = LLVMGetFirstFunction(ir->module); function;
             function = LLVMGetNextFunction(function))
            ir_cut_long_runs(ir, function);
        emit(ir, machine, finishing->options->output);
    }
    if (finishing->options->finds_atomic_result)
        find_atomic_result(ir);
    LLVMDisposeTargetMachine(machine);
    ir_close(ir);
}

void ir_finish(Ir *const *modules, size_t count, const IrOptions *options, IrResult *results) {
    // Every module has the same passes, so that the code does not depend on how many there are.
    Finishing finishing = {modules, options, PASSES};
    for (size_t i = 0; i < count; i++)
        if (modules[i]->has_long_function)
            finishing.passes = LONG_FUNCTION_PASSES;
    if (options->keeps_values_short)
        finishing.passes = MIN_PASSES;
    parallel_each(count, count, finish_module, &finishing);
    for (size_t i = 0; i < count; i++)
        results[i] = modules[i]->result;
}
