// Built small and without a C library, as the seed of the fuzzers that read ELF files.
#include <sys/sdt.h>

struct order {
    int id : 7;
    enum { NEW, PAID } state;
    union {
        char name[8];
        struct order *next;
    };
};

int table[4];

int f(struct order *order, long index);
void start(void);

static inline __attribute__((always_inline)) int weigh(const struct order *order) {
    return order->state == PAID ? order->id * table[3] : order->id;
}

__attribute__((noinline)) int f(struct order *order, long index) {
    STAP_PROBE4(p, n, table[index], table[1], -7, order->name[2]);
    return weigh(order) + weigh(order->next);
}

void start(void) {
    _Alignas(64) struct order order = {.next = __builtin_alloca((unsigned long)table[0])};
    STAP_PROBE1(p, done, f(&order, table[2]));
}

// The rarer rules: a signal's frame, a PLT, an aligned stack, vfork, and the outermost frame.
__asm__(".cfi_startproc; .cfi_signal_frame; nop; .cfi_endproc\n"
        ".cfi_startproc\n"
        ".cfi_escape 0x0f, 11, 0x77, 8, 0x80, 0, 0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22\n"
        ".skip 16, 0x90; .cfi_remember_state\n"
        ".cfi_escape 0x0f, 5, 0x76, 0x78, 0x06, 0x23, 8; .cfi_escape 0x10, 6, 2, 0x76, 0; nop\n"
        ".cfi_restore_state; .cfi_def_cfa %rsp, 8; .cfi_register %rip, %rdi; nop\n"
        ".cfi_undefined %rip; nop; .cfi_offset %rip, -8; nop; .cfi_endproc; syscall; ret");
