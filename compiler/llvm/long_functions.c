// Two steps of LLVM's take time that grows faster than the function does. These rewrites leave the
// meaning alone, and keep the work of each step small.
#include <stdlib.h>

#include "compiler/llvm/module.h"

// ---- Variables
//
// Turning a variable into registers visits every block after it. Most variables serve a single
// statement, so those whose lives do not overlap can be one.

typedef struct {
    IrValue variable, home;
    size_t first, last; // stages
} Life;

typedef VEC(Life *) Lives;

typedef struct {
    IrBlock block;
    unsigned ways_followed;
    size_t place, stage;
} Visit;

typedef VEC(Visit *) Visits;

// Null for a block that nothing reaches.
static Visit *visit_of(const Table *visits, IrBlock block) {
    return table_find(visits, (const void *)&block, sizeof(IrBlock));
}

static Visit *add_visit(Arena *arena, Table *visits, IrBlock block) {
    Visit *visit = arena_make(arena, Visit, .block = block);
    return *table_slot(arena, visits, (const void *)&visit->block, sizeof(IrBlock)) = visit;
}

// Each block comes after those that it jumps to, except round a loop.
static Visits in_postorder(Arena *arena, Table *visits, IrValue function) {
    Visits path = {0}, finished = {0};
    vec_push(arena, &path, add_visit(arena, visits, LLVMGetEntryBasicBlock(function)));
    while (path.count) {
        Visit *visit = vec_last(&path);
        IrValue jump = LLVMGetBasicBlockTerminator(visit->block);
        if (visit->ways_followed == LLVMGetNumSuccessors(jump)) {
            visit->place = finished.count;
            vec_push(arena, &finished, visit);
            path.count--;
            continue;
        }
        IrBlock next = LLVMGetSuccessor(jump, visit->ways_followed++);
        if (!visit_of(visits, next))
            vec_push(arena, &path, add_visit(arena, visits, next));
    }
    return finished;
}

// Numbers the blocks so that no jump leads to a lower number: the blocks of a loop share one.
static Table number_stages(Arena *arena, IrValue function) {
    Table visits = {0};
    Visits order = in_postorder(arena, &visits, function);
    size_t stage = order.count, loop_head = 0;
    for (size_t place = 0; place < order.count; place++) {
        Visit *visit = order.items[place];
        stage -= place > loop_head;
        visit->stage = stage;
        IrValue jump = LLVMGetBasicBlockTerminator(visit->block);
        for (unsigned way = 0; way < LLVMGetNumSuccessors(jump); way++) {
            size_t target = visit_of(&visits, LLVMGetSuccessor(jump, way))->place;
            loop_head = target > loop_head ? target : loop_head;
        }
    }
    return visits;
}

static bool is_plain_access(const Ir *ir, IrValue access) {
    bool is_store = LLVMIsAStoreInst(access);
    return (is_store || LLVMIsALoadInst(access)) && !LLVMGetVolatile(access) &&
           LLVMTypeOf(is_store ? LLVMGetOperand(access, 0) : access) == ir->word;
}

// False for a slot that is more than a variable, such as one whose address a helper is given.
static bool find_life(const Ir *ir, const Table *visits, IrValue slot, Life *life) {
    *life = (Life){slot, slot, .first = SIZE_MAX};
    for (LLVMUseRef use = LLVMGetFirstUse(slot); use; use = LLVMGetNextUse(use)) {
        IrValue access = LLVMGetUser(use);
        if (!is_plain_access(ir, access))
            return false;
        const Visit *visit = visit_of(visits, LLVMGetInstructionParent(access));
        if (!visit)
            continue;
        size_t stage = visit->stage;
        life->first = stage < life->first ? stage : life->first;
        life->last = stage > life->last ? stage : life->last;
    }
    return life->first <= life->last;
}

static int by_first(const void *left_item, const void *right_item) {
    const Life *const *left = left_item, *const *right = right_item;
    return COMPARE((*left)->first, (*right)->first);
}

static int by_last(const void *left_item, const void *right_item) {
    const Life *const *left = left_item, *const *right = right_item;
    return COMPARE((*left)->last, (*right)->last);
}

void ir_share_variables(Ir *ir, IrValue function) {
    Arena arena = {0};
    Table visits = number_stages(&arena, function);
    Lives starting = {0}, ending = {0};
    for (IrValue slot = LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(function)); slot;
         slot = LLVMGetNextInstruction(slot)) {
        Life life;
        if (!LLVMIsAAllocaInst(slot) || !find_life(ir, &visits, slot, &life))
            continue;
        vec_push(&arena, &starting, arena_copy(&arena, &life, sizeof life));
        vec_push(&arena, &ending, vec_last(&starting));
    }
    vec_sort(&starting, by_first);
    vec_sort(&ending, by_last);
    for (size_t i = 0, ended = 0; i < starting.count; i++) {
        Life *life = starting.items[i];
        if (ending.items[ended]->last >= life->first)
            continue;
        life->home = ending.items[ended++]->home;
        LLVMReplaceAllUsesWith(life->variable, life->home);
        LLVMInstructionEraseFromParent(life->variable);
    }
    arena_free(&arena);
}

// ---- Straight runs
//
// Choosing instructions takes a basic block at a time, and up to the cube of its length.

enum { LONGEST_RUN = 128 };

// The first instruction that makes the block too long, or null.
static IrValue first_in_excess(IrBlock block) {
    size_t length = 0;
    for (IrValue at = LLVMGetFirstInstruction(block); at; at = LLVMGetNextInstruction(at))
        if (!LLVMIsAPHINode(at) && !LLVMIsAAllocaInst(at) && length++ == LONGEST_RUN)
            return at;
    return NULL;
}

static void move_to_end(Ir *ir, IrValue instruction, IrBlock block) {
    LLVMInstructionRemoveFromParent(instruction);
    LLVMPositionBuilderAtEnd(ir->builder, block);
    LLVMInsertIntoBuilder(ir->builder, instruction);
}

// The C API cannot split a block, so what comes before `rest` moves to a new one in front.
static void cut_before(Ir *ir, IrBlock block, IrValue rest) {
    IrBlock front = LLVMInsertBasicBlockInContext(ir->context, block, "");
    // A block that still had its jump would also be replaced in the phis that it leads to.
    IrValue jump = LLVMGetBasicBlockTerminator(block);
    move_to_end(ir, jump, front);
    LLVMReplaceAllUsesWith(LLVMBasicBlockAsValue(block), LLVMBasicBlockAsValue(front));
    move_to_end(ir, jump, block);
    for (IrValue first; (first = LLVMGetFirstInstruction(block)) != rest;)
        move_to_end(ir, first, front);
    LLVMBuildBr(ir->builder, block);
}

void ir_cut_long_runs(Ir *ir, IrValue function) {
    for (IrBlock block = LLVMGetFirstBasicBlock(function); block;
         block = LLVMGetNextBasicBlock(block)) {
        for (IrValue rest; (rest = first_in_excess(block));) {
            cut_before(ir, block, rest);
            // The back end would join the two again, unless the second's address had been taken.
            LLVMBlockAddress(function, block);
        }
    }
}
