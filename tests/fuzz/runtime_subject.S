// The seed of the fuzzer of symbols: a library that calls another, and has what marks a runtime.
.macro datum name, value:vararg
    .globl \name
    .type \name, %object
\name:
    .long \value
    .size \name, . - \name
.endm

    .data
#if defined(PYTHON)
    datum _PyRuntime, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 40
    datum Py_Version, 0x030d0000
    datum PyCode_Type, 0
#elif defined(V8)
    datum v8dbg_off_fp_function, -16
    datum v8dbg_TaggedSize, 8
    datum v8dbg_SmiShiftSize, 31
    datum _ZN2v88internal7Version6major_E, 12
    datum _ZN2v88internal7Version6minor_E, 4
#else
    datum gHotSpotVMStructs, 0, 0
    datum gHotSpotVMTypes, 0, 0
#endif

    .text
    .globl malloc
    .type malloc, %function
malloc:
    .cfi_startproc
#ifdef __aarch64__
    b free
#else
    jmp free@plt
#endif
    .cfi_endproc
    .size malloc, . - malloc

    .section .note.GNU-stack, "", %progbits
