# The hand-written BPF that the benchmark holds useq against.
set(floor_object ${CMAKE_CURRENT_BINARY_DIR}/floor.bpf.o)
add_custom_command(OUTPUT ${floor_object}
  COMMAND ${BPF_CLANG} -target bpfel -mcpu=v3 -O2 -g -Wall -Wextra -Werror ${unwinder_includes}
          -idirafter /usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
          -c ${CMAKE_CURRENT_SOURCE_DIR}/floor.bpf.c -o ${floor_object}
  DEPENDS floor.bpf.c)
add_executable(floor EXCLUDE_FROM_ALL floor.c)
add_custom_target(floor_object DEPENDS ${floor_object})
add_dependencies(floor floor_object)
target_compile_definitions(floor PRIVATE FLOOR_OBJECT="${floor_object}")
target_link_libraries(floor PRIVATE useq_options PkgConfig::BPF)
