// Numbers as text, for a kernel without bpf_snprintf. There are no branches for the verifier to
// follow.
#include <string.h>

#include "compiler/generate/generator.h"

// Room for the digits of any number, or for a format's other text, with a NUL.
enum { PIECE_BYTES = 24 };

typedef struct {
    Generator *g;
    IrValue text, length;
    uint32_t room;
} NumberText;

static void append(NumberText *out, IrValue piece) {
    Ir *ir = out->g->ir;
    IrValue end = ir_offset_by(ir, out->text, ir_at_most(ir, out->length, out->room));
    IrValue size =
        ir_helper(ir, BPF_FUNC_probe_read_kernel_str, end, ir_int(ir, PIECE_BYTES), piece);
    out->length = ir_apply(ir, IR_ADD, out->length, ir_with(ir, IR_SUBTRACT, size, 1));
}

// Fills `digits` from its end, and returns the address of the first that counts.
static IrValue write_digits(Generator *g, IrValue digits, IrValue number, bool is_hex,
                            bool is_wide) {
    Ir *ir = g->ir;
    unsigned base = is_hex ? 16 : 10, most = (is_hex ? 8 : 10) * (is_wide ? 2 : 1);
    IrValue rest = is_wide ? number : ir_narrow(ir, number, 32, false);
    IrValue first = ir_with(ir, IR_ADD, ir_as_number(ir, digits), most - 1);
    ir_store(ir, ir_offset(ir, digits, most), ir_int(ir, 0), 1);
    for (unsigned i = most; i-- > 0;) {
        IrValue digit = ir_with(ir, IR_REMAINDER, rest, base);
        if (is_hex) {
            IrValue is_letter = ir_with(ir, IR_SHIFT_RIGHT, ir_with(ir, IR_ADD, digit, 6), 4);
            digit =
                ir_apply(ir, IR_ADD, digit, ir_with(ir, IR_MULTIPLY, is_letter, 'a' - '0' - 10));
        }
        ir_store(ir, ir_offset(ir, digits, i), ir_with(ir, IR_ADD, digit, '0'), 1);
        rest = ir_with(ir, IR_DIVIDE, rest, base);
        IrValue negated = ir_apply(ir, IR_SUBTRACT, ir_int(ir, 0), rest);
        first = ir_apply(ir, IR_SUBTRACT, first, ir_with(ir, IR_SHIFT_RIGHT, negated, 63));
    }
    return first;
}

void format_numbers(Generator *g, IrValue into, uint32_t size, const char *format,
                    IrValue numbers) {
    Ir *ir = g->ir;
    NumberText out = {g, scratch_at(g, take_scratch(g, size + PIECE_BYTES)), ir_int(ir, 0), size};
    IrValue digits = scratch_at(g, take_scratch(g, PIECE_BYTES));
    for (uint64_t used = 0; *format; used += 8) {
        size_t plain = strcspn(format, "%");
        if (plain)
            append(&out, ir_constant_bytes(
                             ir, arena_printf(g->c->arena, "%.*s", (int)plain, format), plain + 1));
        format += plain;
        if (!*format)
            break;
        size_t longs = strspn(++format, "l");
        format += longs;
        if (*format != 'u' && *format != 'x') {
            report_missing(g, FEATURE_SNPRINTF, "this format");
            return;
        }
        append(&out, write_digits(g, digits, ir_load(ir, ir_offset(ir, numbers, used), 8),
                                  *format++ == 'x', longs > 0));
    }
    ir_helper(ir, BPF_FUNC_probe_read_kernel_str, into, ir_int(ir, size), out.text);
}
