// Addresses and other numbers that the runtime turns into text.
#include <arpa/inet.h>
#include <string.h>

#include "compiler/builtins/builtin.h"
#include "host/proc/cgroup.h"

static IrValue generate_last_argument(Generator *g, Node *call) {
    return generate_number(g, vec_last(&call->list));
}

static IrValue generate_first_argument(Generator *g, Node *call) {
    return generate_number(g, call->list.items[0]);
}

static const Type *check_token(Checker *k, Node *call) {
    const Node *number = call->list.items[0];
    if (number->type->kind != TYPE_TOKEN || number->type->shape != SHAPE_CGROUP)
        expect_number(k, number);
    if (is_call_to(call, "cgroup_path"))
        return type_opaque(k->arena, SHAPE_CGROUP_PATHS, 8,
                           call->list.count > 1 ? expect_literal(k, call->list.items[1]) : "*");
    return type_opaque(k->arena, is_call_to(call, "ksym") ? SHAPE_KERNEL_SYMBOL : SHAPE_USERNAME, 8,
                       NULL);
}

static const Type *check_strftime(Checker *k, Node *call) {
    const char *format = expect_literal(k, call->list.items[0]);
    const Node *time = call->list.items[1];
    expect_number(k, time);
    if (is_call_to(time, "nsecs") && time->detail->number != BPF_FUNC_ktime_get_boot_ns)
        reject(k, time, "`strftime` needs the boot clock: write `nsecs`");
    return format ? type_opaque(k->arena, SHAPE_TIME, 8, format) : &type_unknown;
}

// The address itself says whose memory it is, so these two change nothing.
static Node *fold_same(Compiler *c, Node *call) {
    (void)c;
    return call->list.items[0];
}

static Node *fold_kaddr(Compiler *c, Node *call) {
    const Node *name = call->list.items[0];
    if (!has_literals(c, call, 1))
        return NULL;
    uint64_t address = kallsyms_address(c->kallsyms, name->text);
    if (!address)
        diagnostic_help(
            error_at(c, name->span, "the kernel gives no address for `%s`", name->text),
            "/proc/kallsyms shows addresses only with CAP_SYSLOG, and variables only with "
            "CONFIG_KALLSYMS_ALL");
    return make_integer(c, call->span, address);
}

// Where each CPU's copy of a variable is, counted from that CPU's entry in __per_cpu_offset.
static Node *fold_percpu_place(Compiler *c, Node *call) {
    const Node *name = call->list.items[0];
    Node *place = fold_kaddr(c, call);
    if (place && place->integer &&
        (place->integer < kallsyms_address(c->kallsyms, "__per_cpu_start") ||
         place->integer >= kallsyms_address(c->kallsyms, "__per_cpu_end")))
        diagnostic_help(error_at(c, name->span, "`%s` is not a per-CPU variable", name->text),
                        "write `kaddr`");
    return place;
}

static Node *fold_cgroupid(Compiler *c, Node *call) {
    const Node *path = call->list.items[0];
    Target group = {0};
    const char *problem =
        has_literals(c, call, 1) ? cgroup_find(c->arena, path->text, &group) : NULL;
    if (problem)
        error_at(c, path->span, "%s", problem);
    return make_integer(c, call->span, group.cgroup_id);
}

static const Type *check_uaddr(Checker *k, Node *call) {
    const char *name = expect_literal(k, call->list.items[0]);
    const Probe *probe = first_probe(k);
    BinarySymbol symbol;
    if (!probe->binary)
        return reject(k, call,
                      "`uaddr` works in a uprobe or a USDT probe, whose program it looks in");
    if (!name || !binary_symbol(probe->binary, name, &symbol))
        return name ? reject(k, call->list.items[0], "%s has no symbol `%s`", probe->plan.file.name,
                             name)
                    : &type_unknown;
    if (!binary_info(probe->binary)->has_fixed_addresses && probe->attach == ATTACH_URETPROBE)
        return reject(k, call, "in a return probe, `uaddr` cannot tell where %s was loaded",
                      probe->plan.file.name);
    NodeDetail *detail = detail_of(k->c, call);
    detail->number = symbol.address;
    detail->is_direct = !binary_address_slot(probe->binary, symbol.address, &detail->number);
    const CType *target = ctype_integer(symbol.size, true);
    return type_of_c(k->arena, ctype_pointer_to(k->arena, target ? target : ctype_integer(8, true)),
                     false);
}

// A program that may be loaded anywhere is found from where its probe fired.
static IrValue generate_uaddr(Generator *g, Node *call) {
    Ir *ir = g->ir;
    IrValue address = ir_int(ir, call->detail->number);
    if (!binary_info(g->probe->binary)->has_fixed_addresses)
        address = ir_with(ir, IR_ADD, read_register(g, g->c->arch->instruction_pointer),
                          call->detail->number - g->probe->address - g->probe->entry_length);
    if (call->detail->is_direct)
        return address;
    IrValue word = take_space(g, 8);
    read_memory(g, word, ir_int(ir, 8), address);
    return ir_load(ir, word, 8);
}

// The size of an address that is given as bytes, or 0.
static uint64_t size_in_memory(const Node *node) {
    if (type_is_scalar(node->type))
        return 0;
    return is_place(node)      ? node->detail->member.type->size
           : node->type->ctype ? node->type->ctype->size
                               : 0;
}

static const Type *check_ntop(Checker *k, Node *call) {
    const Node *address = vec_last(&call->list);
    uint64_t size = size_in_memory(address);
    if (call->list.count > 1)
        expect_number(k, call->list.items[0]);
    expect(k, address, address->type->kind == TYPE_INTEGER || size == 4 || size == 16,
           "an integer, or an array of 4 or 16 bytes");
    return type_opaque(k->arena, SHAPE_INET, INET_SIZE, NULL);
}

static void generate_ntop(Generator *g, Node *call, IrValue into) {
    Ir *ir = g->ir;
    Node *address = vec_last(&call->list);
    uint64_t size = size_in_memory(address);
    IrValue family = call->list.count > 1 ? generate_number(g, call->list.items[0])
                                          : ir_int(ir, size == 16 ? AF_INET6 : AF_INET);
    IrValue value = size ? generate_address(g, address) : generate_number(g, address),
            bytes = ir_offset(ir, into, 8);
    zero_bytes(g, into, call->type->size);
    ir_store(ir, into, family, 8);
    if (size)
        read_memory(g, bytes,
                    ir_at_most(ir,
                               ir_select(ir, ir_test_with(ir, IR_EQUAL, family, AF_INET),
                                         ir_int(ir, 4), ir_int(ir, size)),
                               16),
                    value);
    else
        ir_store(ir, bytes, ir_narrow(ir, value, 32, false), 8);
}

static size_t parse_address(const char *text, unsigned char bytes[16]) {
    return inet_pton(AF_INET, text, bytes) == 1    ? 4
           : inet_pton(AF_INET6, text, bytes) == 1 ? 16
                                                   : 0;
}

static const Type *check_pton(Checker *k, Node *call) {
    const char *text = expect_literal(k, call->list.items[0]);
    unsigned char bytes[16];
    size_t size = text ? parse_address(text, bytes) : 0;
    if (!size)
        return text ? reject(k, call->list.items[0], "this is not an IP address") : &type_unknown;
    return type_of_c(k->arena, ctype_array_of(k->arena, ctype_integer(1, false), size), false);
}

static void generate_pton(Generator *g, Node *call, IrValue into) {
    unsigned char bytes[16] = {0};
    parse_address(call->list.items[0]->text, bytes);
    copy_bytes(g, into, ir_constant_bytes(g->ir, bytes, sizeof bytes), call->type->size);
}

static const Type *check_macaddr(Checker *k, Node *call) {
    const Node *address = call->list.items[0];
    expect(k, address, type_is_number(address->type) || size_in_memory(address) >= 6,
           "an address, or an array of 6 bytes");
    return type_opaque(k->arena, SHAPE_MAC, 8, NULL);
}

static IrValue generate_macaddr(Generator *g, Node *call) {
    IrValue address = generate_address(g, call->list.items[0]), bytes = take_space(g, 8);
    zero_bytes(g, bytes, 8);
    read_memory(g, bytes, ir_int(g->ir, 6), address);
    return ir_load(g->ir, bytes, 8);
}

static const Type *check_bswap(Checker *k, Node *call) {
    const Node *number = call->list.items[0];
    if (!expect(k, number, number->type->kind == TYPE_INTEGER, "an integer"))
        return &type_unknown;
    return type_integer(k->arena, number->type->bits, SIGN_UNSIGNED);
}

static IrValue generate_bswap(Generator *g, Node *call) {
    unsigned bits = call->type->bits;
    return ir_swap_bytes(g->ir, ir_narrow(g->ir, generate(g, call->list.items[0]), bits, false),
                         bits);
}

const Builtin address_builtins[] = {
    {"ksym", 1, 1, .check = check_token, .generate = generate_first_argument},
    {"cgroup_path", 1, 2, .check = check_token, .generate = generate_first_argument},
    {"__username", 1, 1, .check = check_token, .generate = generate_first_argument},
    {"strftime", 2, 2, .check = check_strftime, .generate = generate_last_argument},
    {"kptr", 1, 1, .fold = fold_same},
    {"uptr", 1, 1, .fold = fold_same},
    {"kaddr", 1, 1, .fold = fold_kaddr},
    {"__percpu_place", 1, 1, .fold = fold_percpu_place},
    {"cgroupid", 1, 1, .fold = fold_cgroupid},
    {"uaddr", 1, 1, BUILTIN_OF_PROBE | BUILTIN_OF_SITE, .check = check_uaddr,
     .generate = generate_uaddr},
    {"ntop", 1, 2, .check = check_ntop, .generate_into = generate_ntop},
    {"pton", 1, 1, .check = check_pton, .generate_into = generate_pton},
    {"macaddr", 1, 1, .check = check_macaddr, .generate = generate_macaddr},
    {"bswap", 1, 1, .check = check_bswap, .generate = generate_bswap},
    {0},
};
