// A seed in the format of Go 1.RELEASE, since a real program is too large to mutate well. It has a
// function with a stack check and inlined calls, a wrapper, and some that switch stacks.
    .text
    .globl _start
_start:
main_code:
    cmp 16(%r14), %rsp
    jbe 1f
    sub $24, %rsp
    call switch_code
    add $24, %rsp
    ret
1:  call switch_code
    jmp main_code
    .balign 32, 0xcc
wrapper_code:
    jmp main_code
    .balign 32, 0xcc
switch_code:
    mov %rbx, %rsp
    call *%rdi
    mov %r12, %rsp
    ret
    and $-16, %rsp
    call *%rax
    mov %rsi, %rsp
    ret
    .balign 32, 0xcc
signal_code:
    syscall
    .balign 32, 0xcc
code_end:

    .section .gopclntab, "a"
header:
    .long 0xfffffff0 + (RELEASE - 18) / 2
    .byte 0, 0, 1, 8
    .quad 4, 1, _start, names - header, 0, 0, 0, 0
names:
main_name: .asciz "main.work[go.shape.int]"
wrapper_name: .asciz "main.(*T).work"
switch_name: .asciz "runtime.asmcgocall"
signal_name: .asciz "runtime.sigreturn"
units: .long 0
paths: .asciz "main.go"
runs: .byte 0
main_sizes: .byte 2, 10, 48, 9, 47, 8, 0
short_sizes: .byte 2, 2, 0
switch_sizes: .byte 2, 19, 0
first_path: .byte 2, 27, 0
lines: .byte 22, 6, 2, 4, 0x90, 1, 5, 3, 12, 0
inlining: .byte 0, 6, 2, 4, 2, 5, 3, 12, 0

#define ENTRY(name) .long name##_code - _start, name##_record - index
index:
    ENTRY(main); ENTRY(wrapper); ENTRY(switch); ENTRY(signal)
    .long code_end - _start

.macro record code, name, sizes, role, flags, inlining=runs
    .long \code - _start, \name - names, 0, 0, \sizes - runs, first_path - runs, lines - runs, 3, 0
    .fill (RELEASE - 18) / 2, 4, 1
    .byte \role, \flags, 0, 4
    .long 0, 0, \inlining - runs
    .long 0, -1, -1, 0
.endm
main_record: record main_code, main_name, main_sizes, 0, 0, inlining
wrapper_record: record wrapper_code, wrapper_name, short_sizes, 21, 0
switch_record: record switch_code, switch_name, switch_sizes, 2, 6
signal_record: record signal_code, signal_name, short_sizes, 0, 4

.macro inlined place
#if RELEASE == 18
    .long 0, 0, 0, wrapper_name - names, \place
#else
    .long 0, wrapper_name - names, \place, 1
#endif
.endm
extras:
    inlined 0
    inlined 6

#define SLICE(start, count) .quad start, count, count
    .section .noptrdata, "aw"
    .quad header
    SLICE(names, units - names); SLICE(units, 1); SLICE(paths, runs - paths)
    SLICE(runs, index - runs); SLICE(index, extras - index); SLICE(index, 5)
    .quad 0, _start, code_end, _start, code_end
    .fill 13 + RELEASE - 18, 8, 0
    .quad header, extras, 0, 0

    .section .note.GNU-stack, "", @progbits
