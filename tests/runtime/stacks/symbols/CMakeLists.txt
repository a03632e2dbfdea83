# The subjects are never sanitized: the tests know their mappings and threads.
find_package(Threads REQUIRED)
add_custom_target(symbols_subjects)

function(symbols_subject name padding)
  add_executable(symbols_${name} subject.c)
  target_compile_definitions(symbols_${name} PRIVATE _GNU_SOURCE NAME=${name} PADDING="${padding}")
  target_compile_options(symbols_${name} PRIVATE -O1 -g -fPIE -Wall -Wextra -Werror)
  target_link_options(symbols_${name} PRIVATE LINKER:--build-id ${ARGN})
  target_link_libraries(symbols_${name} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(symbols_${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_dependencies(symbols_subjects symbols_${name})
endfunction()

symbols_subject(movable 0 -pie)
symbols_subject(alpha 0 -no-pie LINKER:-z,ibtplt)
symbols_subject(omega 16 -no-pie LINKER:-z,ibtplt)

foreach(name first other)
  add_library(symbols_${name} MODULE library.c)
  target_compile_definitions(symbols_${name} PRIVATE NAME=${name})
  set_target_properties(symbols_${name} PROPERTIES OUTPUT_NAME ${name})
  add_dependencies(symbols_subjects symbols_${name})
endforeach()

foreach(name names processes)
  unit_test(symbols_${name} useq_runtime test_${name}.c fixture.c)
  target_compile_definitions(unit_symbols_${name} PRIVATE SUBJECTS="${CMAKE_CURRENT_BINARY_DIR}")
  add_dependencies(unit_symbols_${name} symbols_subjects)
endforeach()
