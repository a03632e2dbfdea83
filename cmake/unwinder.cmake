# The unwinder's half in the kernel is compiled here and embedded, so that a run needs no clang.
set(unwinder_source ${CMAKE_SOURCE_DIR}/runtime/stacks/unwind/probe.bpf.c)
list(TRANSFORM BPF_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE unwinder_includes)
# The other arguments are flags for clang.
function(embed_unwinder name)
  add_custom_command(OUTPUT ${generated}/${name}.c
    COMMAND ${BPF_CLANG} -target bpfel -mcpu=v3 -std=gnu11 -O2 -ffreestanding -fno-stack-protector
            -Wall -Wextra -Werror -Wshadow -I${CMAKE_SOURCE_DIR} ${unwinder_includes}
            -DBPF_FOR_${CMAKE_SYSTEM_PROCESSOR} -MD -MT ${generated}/${name}.c -MF ${generated}/${name}.d
            -idirafter /usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
            -idirafter /usr/${CMAKE_LIBRARY_ARCHITECTURE}/include
            ${ARGN} -c ${unwinder_source} -o ${generated}/${name}.o
    COMMAND ${CMAKE_COMMAND} -DOBJECT=${generated}/${name}.o -DOUTPUT=${generated}/${name}.c
            -DNAME=${name} -P ${CMAKE_SOURCE_DIR}/cmake/embed_unwinder.cmake
    DEPENDS ${unwinder_source} cmake/embed_unwinder.cmake
    DEPFILE ${generated}/${name}.d)
endfunction()
embed_unwinder(unwinder)
embed_unwinder(bounded_unwinder -DBOUNDED)
