#include <string.h>

#include "compiler/llvm/module.h"

static IrValue as_word(Ir *ir, IrValue value) {
    if (LLVMTypeOf(value) == ir->address)
        return LLVMBuildPtrToInt(ir->builder, value, ir->word, "");
    return LLVMBuildZExtOrBitCast(ir->builder, value, ir->word, "");
}

static IrValue as_address(Ir *ir, IrValue value) {
    if (LLVMTypeOf(value) == ir->address)
        return value;
    return LLVMBuildIntToPtr(ir->builder, as_word(ir, value), ir->address, "");
}

static IrValue as_truth(Ir *ir, IrValue value) {
    if (LLVMTypeOf(value) == LLVMInt1TypeInContext(ir->context))
        return value;
    return LLVMBuildIsNotNull(ir->builder, value, "");
}

IrBlock ir_block(Ir *ir) {
    return LLVMAppendBasicBlockInContext(ir->context, ir->function, "");
}

static void go_on_at(Ir *ir, IrBlock block) {
    LLVMMoveBasicBlockAfter(block, LLVMGetInsertBlock(ir->builder));
    LLVMPositionBuilderAtEnd(ir->builder, block);
}

void ir_enter(Ir *ir, IrBlock block) {
    LLVMBuildBr(ir->builder, block);
    go_on_at(ir, block);
}

void ir_jump(Ir *ir, IrBlock to) {
    LLVMBuildBr(ir->builder, to);
    go_on_at(ir, ir_block(ir));
}

void ir_jump_if(Ir *ir, IrValue condition, IrBlock to) {
    IrBlock next = ir_block(ir);
    LLVMBuildCondBr(ir->builder, as_truth(ir, condition), to, next);
    go_on_at(ir, next);
}

void ir_jump_unless(Ir *ir, IrValue condition, IrBlock to) {
    IrBlock next = ir_block(ir);
    LLVMBuildCondBr(ir->builder, as_truth(ir, condition), next, to);
    go_on_at(ir, next);
}

IrBlock ir_when(Ir *ir, IrValue condition) {
    IrBlock after = ir_block(ir);
    ir_jump_unless(ir, condition, after);
    return after;
}

IrBlock ir_otherwise(Ir *ir, IrBlock from_when) {
    IrBlock after = ir_block(ir);
    LLVMBuildBr(ir->builder, after);
    go_on_at(ir, from_when);
    return after;
}

IrPosition ir_leave_gap(Ir *ir, IrBlock *after) {
    IrPosition gap = ir_position(ir);
    go_on_at(ir, *after = ir_block(ir));
    return gap;
}

void ir_return(Ir *ir, IrValue value) {
    LLVMBuildRet(ir->builder, as_word(ir, value));
    go_on_at(ir, ir_block(ir));
}

IrValue ir_int(Ir *ir, uint64_t value) {
    return LLVMConstInt(ir->word, value, false);
}

bool ir_is_constant(IrValue value, uint64_t *constant) {
    if (LLVMIsAConstantInt(value))
        *constant = LLVMConstIntGetZExtValue(value);
    return LLVMIsAConstantInt(value) != NULL;
}

IrValue ir_apply(Ir *ir, IrOperator op, IrValue left, IrValue right) {
    static const LLVMOpcode opcodes[] = {LLVMAdd, LLVMSub, LLVMMul, LLVMUDiv, LLVMURem, LLVMAnd,
                                         LLVMOr,  LLVMXor, LLVMShl, LLVMLShr, LLVMAShr};
    return LLVMBuildBinOp(ir->builder, opcodes[op], as_word(ir, left), as_word(ir, right), "");
}

IrValue ir_with(Ir *ir, IrOperator op, IrValue left, uint64_t right) {
    return ir_apply(ir, op, left, ir_int(ir, right));
}

IrValue ir_test(Ir *ir, IrTest test, IrValue left, IrValue right) {
    static const LLVMIntPredicate tests[] = {LLVMIntEQ,  LLVMIntNE,  LLVMIntULT, LLVMIntULE,
                                             LLVMIntUGT, LLVMIntUGE, LLVMIntSLT, LLVMIntSLE,
                                             LLVMIntSGT, LLVMIntSGE};
    return LLVMBuildICmp(ir->builder, tests[test], as_word(ir, left), as_word(ir, right), "");
}

IrValue ir_test_with(Ir *ir, IrTest test, IrValue left, uint64_t right) {
    return ir_test(ir, test, left, ir_int(ir, right));
}

IrValue ir_select(Ir *ir, IrValue condition, IrValue then, IrValue otherwise) {
    return LLVMBuildSelect(ir->builder, as_truth(ir, condition), as_word(ir, then),
                           as_word(ir, otherwise), "");
}

static IrValue cut_to(Ir *ir, IrValue value, unsigned bits) {
    return LLVMBuildTruncOrBitCast(ir->builder, as_word(ir, value),
                                   LLVMIntTypeInContext(ir->context, bits), "");
}

IrValue ir_narrow(Ir *ir, IrValue value, unsigned bits, bool is_signed) {
    return LLVMBuildIntCast2(ir->builder, cut_to(ir, value, bits), ir->word, is_signed, "");
}

IrValue ir_swap_bytes(Ir *ir, IrValue value, unsigned bits) {
    if (bits == 8)
        return value;
    LLVMTypeRef type = LLVMIntTypeInContext(ir->context, bits);
    IrValue swap = LLVMGetIntrinsicDeclaration(
        ir->module, LLVMLookupIntrinsicID("llvm.bswap", strlen("llvm.bswap")), &type, 1);
    IrValue narrow = cut_to(ir, value, bits);
    return as_word(ir,
                   LLVMBuildCall2(ir->builder, LLVMGlobalGetValueType(swap), swap, &narrow, 1, ""));
}

static IrValue run_assembly(Ir *ir, const char *assembly, const char *constraints, IrValue value) {
    LLVMTypeRef type = LLVMFunctionType(ir->word, &ir->word, 1, false);
    IrValue code =
        LLVMGetInlineAsm(type, assembly, strlen(assembly), constraints, strlen(constraints), false,
                         false, LLVMInlineAsmDialectATT, false);
    IrValue argument = as_word(ir, value);
    return LLVMBuildCall2(ir->builder, type, code, &argument, 1, "");
}

static IrValue in_place(Ir *ir, const char *assembly, IrValue value) {
    return run_assembly(ir, assembly, "=r,0", value);
}

IrValue ir_load_context(Ir *ir, IrValue context, uint64_t offset, unsigned size) {
    return run_assembly(
        ir, arena_printf(ir->arena, "$0 = *(u%u *)($1 + %u)", size * 8, (unsigned)offset), "=r,r",
        context);
}

IrValue ir_at_most(Ir *ir, IrValue value, uint32_t most) {
    uint64_t constant = 0;
    if (ir_is_constant(value, &constant))
        return ir_int(ir, constant < most ? constant : most);
    return in_place(ir, arena_printf(ir->arena, "if $0 <= %u goto +1\n$0 = %u", most, most), value);
}

// For a privileged program, the verifier takes the negation of a pointer to be a number.
IrValue ir_as_number(Ir *ir, IrValue address) {
    return in_place(ir, "$0 = -$0\n$0 = -$0", address);
}

static LLVMBuilderRef at_entry(Ir *ir) {
    LLVMPositionBuilderBefore(ir->entry_builder,
                              LLVMGetBasicBlockTerminator(LLVMGetEntryBasicBlock(ir->function)));
    return ir->entry_builder;
}

IrValue ir_stack(Ir *ir, uint32_t size) {
    IrValue slot = LLVMBuildAlloca(
        at_entry(ir), size <= 8 ? ir->word : LLVMArrayType2(ir->word, (size + 7) / 8), "");
    LLVMSetAlignment(slot, 8);
    return slot;
}

IrValue ir_variable(Ir *ir, IrValue first) {
    IrValue variable = ir_stack(ir, 8);
    ir_store(ir, variable, first, 8);
    return variable;
}

IrValue ir_zeroed_variable(Ir *ir) {
    IrValue variable = ir_stack(ir, 8);
    LLVMBuildStore(at_entry(ir), ir_int(ir, 0), variable);
    return variable;
}

IrValue ir_symbol(Ir *ir, const char *name) {
    IrValue symbol = LLVMGetNamedGlobal(ir->module, name);
    if (!symbol)
        symbol = LLVMAddGlobal(ir->module, LLVMArrayType2(ir->word, 0), name);
    // A symbol may stand for a number, whose low bits LLVM must not take for zero.
    LLVMSetAlignment(symbol, 1);
    return symbol;
}

IrValue ir_constant_bytes(Ir *ir, const void *bytes, size_t size) {
    void **constant =
        table_slot(ir->arena, &ir->constants, arena_copy(ir->arena, bytes, size), size);
    if (*constant)
        return *constant;
    IrValue contents = LLVMConstStringInContext2(ir->context, bytes, size, true);
    IrValue global = LLVMAddGlobal(ir->module, LLVMTypeOf(contents), "constant");
    LLVMSetInitializer(global, contents);
    LLVMSetGlobalConstant(global, true);
    LLVMSetLinkage(global, LLVMInternalLinkage);
    LLVMSetSection(global, ".rodata");
    LLVMSetAlignment(global, 8);
    return *constant = global;
}

IrValue ir_offset_by(Ir *ir, IrValue address, IrValue offset) {
    offset = as_word(ir, offset);
    return LLVMBuildGEP2(ir->builder, LLVMInt8TypeInContext(ir->context), as_address(ir, address),
                         &offset, 1, "");
}

IrValue ir_offset(Ir *ir, IrValue address, uint64_t offset) {
    return offset ? ir_offset_by(ir, address, ir_int(ir, offset)) : as_address(ir, address);
}

static IrValue load(Ir *ir, IrValue address, unsigned size, bool is_volatile) {
    IrValue value = LLVMBuildLoad2(ir->builder, LLVMIntTypeInContext(ir->context, size * 8),
                                   as_address(ir, address), "");
    LLVMSetAlignment(value, size);
    LLVMSetVolatile(value, is_volatile);
    return as_word(ir, value);
}

static void store(Ir *ir, IrValue address, IrValue value, unsigned size, bool is_volatile) {
    IrValue narrow = cut_to(ir, value, size * 8);
    IrValue instruction = LLVMBuildStore(ir->builder, narrow, as_address(ir, address));
    LLVMSetAlignment(instruction, size);
    LLVMSetVolatile(instruction, is_volatile);
}

IrValue ir_load(Ir *ir, IrValue address, unsigned size) {
    return load(ir, address, size, false);
}

IrValue ir_load_exactly(Ir *ir, IrValue address, unsigned size) {
    return load(ir, address, size, true);
}

void ir_store(Ir *ir, IrValue address, IrValue value, unsigned size) {
    store(ir, address, value, size, false);
}

void ir_store_exactly(Ir *ir, IrValue address, IrValue value) {
    store(ir, address, value, 8, true);
}

IrValue ir_atomic(Ir *ir, IrAtomic op, IrValue address, IrValue value) {
    static const LLVMAtomicRMWBinOp operations[] = {LLVMAtomicRMWBinOpAdd, LLVMAtomicRMWBinOpAnd,
                                                    LLVMAtomicRMWBinOpOr, LLVMAtomicRMWBinOpXchg};
    return LLVMBuildAtomicRMW(ir->builder, operations[op], as_address(ir, address),
                              as_word(ir, value), LLVMAtomicOrderingSequentiallyConsistent, false);
}

void ir_increment_atomically(Ir *ir, IrValue address, unsigned size) {
    LLVMBuildAtomicRMW(ir->builder, LLVMAtomicRMWBinOpAdd, as_address(ir, address),
                       LLVMConstInt(LLVMIntTypeInContext(ir->context, size * 8), 1, false),
                       LLVMAtomicOrderingSequentiallyConsistent, false);
}

void ir_keep(Ir *ir, IrValue value) {
    LLVMTypeRef type = LLVMFunctionType(LLVMVoidTypeInContext(ir->context), &ir->word, 1, false);
    IrValue code =
        LLVMGetInlineAsm(type, "", 0, "r", 1, true, false, LLVMInlineAsmDialectATT, false);
    IrValue argument = as_word(ir, value);
    LLVMBuildCall2(ir->builder, type, code, &argument, 1, "");
}

IrValue ir_compare_exchange(Ir *ir, IrValue address, IrValue expected, IrValue value) {
    LLVMAtomicOrdering order = LLVMAtomicOrderingSequentiallyConsistent;
    IrValue outcome =
        LLVMBuildAtomicCmpXchg(ir->builder, as_address(ir, address), as_word(ir, expected),
                               as_word(ir, value), order, order, false);
    return LLVMBuildExtractValue(ir->builder, outcome, 0, "");
}

static IrValue call(Ir *ir, unsigned helper, LLVMTypeRef result, const IrValue *arguments,
                    size_t count) {
    LLVMTypeRef types[5];
    IrValue passed[5];
    for (size_t i = 0; i < count; i++) {
        passed[i] =
            LLVMTypeOf(arguments[i]) == ir->address ? arguments[i] : as_word(ir, arguments[i]);
        types[i] = LLVMTypeOf(passed[i]);
    }
    IrValue value = LLVMBuildCall2(
        ir->builder, LLVMFunctionType(result, types, (unsigned)count, false),
        LLVMConstIntToPtr(ir_int(ir, helper), ir->address), passed, (unsigned)count, "");
    ir_add_attribute(ir, value, "nounwind");
    return value;
}

IrValue ir_call_helper(Ir *ir, unsigned helper, const IrValue *arguments, size_t count) {
    return call(ir, helper, ir->word, arguments, count);
}

IrValue ir_call(Ir *ir, IrValue function, const IrValue *arguments, size_t count) {
    return LLVMBuildCall2(ir->builder, LLVMGlobalGetValueType(function), function,
                          (IrValue *)arguments, (unsigned)count, "");
}

IrValue ir_call_external(Ir *ir, const char *name, const IrValue *arguments, size_t count) {
    LLVMTypeRef parameters[] = {ir->word, ir->word, ir->word, ir->word, ir->word};
    LLVMTypeRef type = LLVMFunctionType(ir->word, parameters, (unsigned)count, false);
    IrValue function = LLVMGetNamedFunction(ir->module, name);
    return ir_call(ir, function ? function : LLVMAddFunction(ir->module, name, type), arguments,
                   count);
}

static LLVMAttributeRef attribute_named(Ir *ir, const char *name) {
    unsigned kind = LLVMGetEnumAttributeKindForName(WITH_LENGTH(name));
    return LLVMCreateEnumAttribute(ir->context, kind, 0);
}

IrValue ir_steady_helper(Ir *ir, unsigned helper, bool gives_address) {
    IrValue value = call(ir, helper, gives_address ? ir->address : ir->word, NULL, 0);
    ir_add_attribute(ir, value, "willreturn");
    ir_add_attribute(ir, value, "memory"); // whose value, 0, is "none"
    if (gives_address)
        LLVMAddCallSiteAttribute(value, LLVMAttributeReturnIndex, attribute_named(ir, "nonnull"));
    return value;
}

void ir_add_attribute(Ir *ir, IrValue function, const char *name) {
    (LLVMIsACallInst(function) ? LLVMAddCallSiteAttribute : LLVMAddAttributeAtIndex)(
        function, (LLVMAttributeIndex)LLVMAttributeFunctionIndex, attribute_named(ir, name));
}

IrPosition ir_position(Ir *ir) {
    return (IrPosition){ir->function, LLVMGetInsertBlock(ir->builder), ir->line};
}
