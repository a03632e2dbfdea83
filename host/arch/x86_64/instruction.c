#include <Zydis/Zydis.h>
#include <string.h>

#include "host/arch/x86_64/x86_64.h"

static Flow flow_of(const ZydisDecodedInstruction *raw) {
    switch (raw->mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
        return FLOW_CALL;
    case ZYDIS_MNEMONIC_JMP:
        return FLOW_JUMP;
    case ZYDIS_MNEMONIC_RET:
        return raw->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ? FLOW_STOP : FLOW_RETURN;
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_IRETQ:
        return FLOW_STOP;
    default:
        return raw->raw.imm[0].is_relative ? FLOW_BRANCH : FLOW_NEXT;
    }
}

// The kernel picks the way to run a probed instruction by its opcode byte, and older ones do
// so for vector instructions too: they take `vzeroupper` for a branch, and skip it. Any other
// instruction is stepped, with signals blocked and the trap flag set.
static bool is_misexecuted(const ZydisDecodedInstruction *raw) {
    static const char special[] = "\x0f\x90\x9a\x9d\xc2\xc3\xca\xcb\xe8\xe9\xea\xeb\xff";
    enum { SHORT_BRANCHES = 0x70 };
    if (raw->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY)
        return (raw->opcode & 0xf0) == SHORT_BRANCHES ||
               memchr(special, raw->opcode, sizeof special - 1);
    return raw->meta.category == ZYDIS_CATEGORY_SYSCALL ||
           raw->meta.category == ZYDIS_CATEGORY_INTERRUPT ||
           raw->mnemonic == ZYDIS_MNEMONIC_PUSHFQ || raw->mnemonic == ZYDIS_MNEMONIC_XBEGIN;
}

static bool is_among(const char *bytes, uint8_t byte) {
    return byte && strchr(bytes, byte);
}

bool x86_may_refuse_uprobe(const uint8_t code[LONGEST_INSTRUCTION]) {
    static const char doubtful[] =
        "\xf0\x26\x2e\x36\x3e" // lock, and segment overrides
        "\xc4\xc5\x62"         // AVX: older kernels take its opcodes for those below
        "\x6c\x6d\x6e\x6f\xe4\xe5\xe6\xe7\xec\xed\xee\xef" // ports
        "\xcc\xcd\xce\xcf\xf1\xf4\xfa\xfb\x8e"             // interrupts, and loading a segment
        "\x06\x07\x0e\x16\x17\x1e\x1f\x27\x2f\x37\x3f\x60\x61\x82\x9a\xd4\xd5\xd6\xea"; // invalid
    enum { REX = 0x40, REX_BITS = 0xf };
    size_t at = 0;
    while (at < LONGEST_INSTRUCTION - 1 &&
           (is_among("\x64\x65\x66\x67\xf2\xf3", code[at]) || (code[at] & ~REX_BITS) == REX))
        at++;
    return is_among(doubtful, code[at]);
}

static bool moves_stack(const ZydisDecodedInstruction *raw, const ZydisDecodedOperand *operands) {
    for (int i = 0; i < raw->operand_count; i++)
        if (operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER &&
            operands[i].reg.value == ZYDIS_REGISTER_RSP &&
            operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            return true;
    return false;
}

bool x86_decode(const uint8_t *code, size_t size, uint64_t address, Instruction *decoded) {
    ZydisDecoder decoder;
    ZydisDecodedInstruction raw;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code, size, &raw, operands)))
        return false;
    uint8_t bytes[LONGEST_INSTRUCTION] = {0};
    memcpy(bytes, code, raw.length);
    *decoded = (Instruction){.address = address,
                             .end = address + raw.length,
                             .flow = flow_of(&raw),
                             .moves_stack = moves_stack(&raw, operands),
                             .is_padding = raw.mnemonic == ZYDIS_MNEMONIC_NOP ||
                                           raw.mnemonic == ZYDIS_MNEMONIC_ENDBR64,
                             .is_table_jump = raw.attributes & ZYDIS_ATTRIB_HAS_NOTRACK,
                             .is_misexecuted = is_misexecuted(&raw),
                             .may_be_refused = x86_may_refuse_uprobe(bytes)};
    if (raw.raw.imm[0].is_relative)
        decoded->target = decoded->end + (uint64_t)raw.raw.imm[0].value.s;
    else if (raw.attributes & ZYDIS_ATTRIB_IS_RELATIVE)
        decoded->reference = decoded->end + (uint64_t)raw.raw.disp.value;
    else
        decoded->constant =
            raw.raw.disp.size >= 32 ? (uint64_t)raw.raw.disp.value : raw.raw.imm[0].value.u;
    return true;
}

uint64_t x86_guess_target(const uint8_t *code, size_t size, uint64_t address) {
    enum { CALL = 0xe8, JUMP = 0xe9, ESCAPE = 0x0f, BRANCHES = 0x80, LEA = 0x8d, FROM_IP = 5 };
    int32_t distance = 0;
    if (size <= SHORTEST_TRANSFER)
        return 0;
    bool is_long = (code[0] == ESCAPE && (code[1] & 0xf0) == BRANCHES) ||
                   (code[0] == LEA && (code[1] & 0xc7) == FROM_IP);
    if (!is_long && code[0] != CALL && code[0] != JUMP)
        return 0;
    memcpy(&distance, code + 1 + is_long, sizeof distance);
    return address + SHORTEST_TRANSFER + is_long + (uint64_t)(int64_t)distance;
}

bool x86_read_stub(const uint8_t *code, size_t size, uint64_t address, Instruction *jump) {
    if (!x86_decode(code, size, address, jump))
        return false;
    size_t skipped = jump->end - address;
    if (jump->is_padding && !x86_decode(code + skipped, size - skipped, jump->end, jump))
        return false;
    return jump->flow == FLOW_JUMP && jump->reference;
}
