# Each C or C++ file in these folders is a program for the tests to trace. They are never sanitized,
# which would add system calls and threads of its own.
find_package(Threads REQUIRED)
find_path(SDT_HEADERS sys/sdt.h)
set(workloads)
foreach(folder heap kernel probes requests stacks threads values)
  file(GLOB sources CONFIGURE_DEPENDS workloads/${folder}/*.c workloads/${folder}/*.cc)
  list(APPEND workloads ${sources})
endforeach()
add_custom_target(workloads)
foreach(source IN LISTS workloads)
  get_filename_component(name ${source} NAME_WE)
  file(STRINGS ${source} has_usdt REGEX "include <sys/sdt.h>")
  if(has_usdt AND NOT SDT_HEADERS)
    message(STATUS "The ${name} workload needs systemtap-sdt-dev, and is left out")
    continue()
  endif()
  add_executable(workload_${name} ${source})
  target_compile_definitions(workload_${name} PRIVATE _GNU_SOURCE)
  target_compile_options(workload_${name} PRIVATE -O2 -g -Wall -Wextra -Werror)
  target_link_libraries(workload_${name} PRIVATE Threads::Threads)
  set_target_properties(workload_${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/workloads)
  add_dependencies(workloads workload_${name})
endforeach()

target_compile_options(workload_stacks_cxx PRIVATE -fno-optimize-sibling-calls)
target_link_options(workload_tenant PRIVATE -static)
# Its code comes first, as on arm64, so the kernel's report of that mapping spans its variables too.
target_link_options(workload_semaphores PRIVATE LINKER:-z,noseparate-code)
target_compile_options(workload_callers PRIVATE -O0)
# Otherwise a note names a global by a label that is in no symbol table.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64 AND TARGET workload_markers)
  target_compile_options(workload_markers PRIVATE -fno-section-anchors)
endif()
target_compile_options(workload_planted PRIVATE -O0)
target_compile_options(workload_parameters PRIVATE -O0)
foreach(room 200 900)
  add_library(plugin_${room} MODULE workloads/libraries/plugin.c)
  target_compile_definitions(plugin_${room} PRIVATE ROOM=${room} INNER=inner_${room})
  target_compile_options(plugin_${room} PRIVATE -O2 -fno-optimize-sibling-calls -Wall -Wextra -Werror)
  set_target_properties(plugin_${room} PROPERTIES
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/workloads)
  add_dependencies(workloads plugin_${room})
endforeach()

add_library(mishap MODULE workloads/libraries/mishap.c)
target_compile_definitions(mishap PRIVATE _GNU_SOURCE)
target_compile_options(mishap PRIVATE -O2 -Wall -Wextra -Werror)
set_target_properties(mishap PROPERTIES
  PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/workloads)
add_dependencies(workloads mishap)

# `exits` finds these through its RUNPATH, and loads the last one itself.
add_library(sleeper SHARED workloads/libraries/sleeper.c)
add_library(relay SHARED workloads/libraries/relay.c)
add_library(unlinked SHARED workloads/libraries/sleeper.c)
foreach(library sleeper relay unlinked)
  target_compile_options(${library} PRIVATE -O2 -Wall -Wextra -Werror)
  set_target_properties(${library} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/workloads)
  add_dependencies(workloads ${library})
endforeach()
set_target_properties(relay workload_exits workload_inlines PROPERTIES BUILD_RPATH_USE_ORIGIN ON)
target_link_libraries(relay PRIVATE sleeper)
target_link_libraries(workload_exits PRIVATE relay ${CMAKE_DL_LIBS})
target_link_libraries(workload_inlines PRIVATE sleeper)

# `leaks` again, with each of the other allocators. The loader of musl is its C library, and is copied so
# that no probe lands in the system's.
find_program(MUSL_GCC musl-gcc)
find_file(MUSL_LOADER ld-musl-${CMAKE_SYSTEM_PROCESSOR}.so.1 PATHS /lib)
find_library(JEMALLOC libjemalloc_pic.a)
set(built ${CMAKE_CURRENT_BINARY_DIR}/workloads)
function(leaks_with kind compiler)
  add_custom_command(OUTPUT workloads/leaks-${kind} DEPENDS workloads/heap/leaks.c workloads/heap/ledger.h
    COMMAND ${compiler} -D_GNU_SOURCE -O2 -pthread ${CMAKE_CURRENT_SOURCE_DIR}/workloads/heap/leaks.c
            -o workloads/leaks-${kind} ${ARGN})
  add_custom_target(leaks_${kind} ALL DEPENDS workloads/leaks-${kind})
  add_dependencies(workloads leaks_${kind})
endfunction()
leaks_with(static ${CMAKE_C_COMPILER} -static)
leaks_with(stripped ${CMAKE_C_COMPILER} -static -s)
if(JEMALLOC AND NOT CMAKE_CROSSCOMPILING)
  leaks_with(jemalloc ${CMAKE_C_COMPILER} ${JEMALLOC} -lm)
endif()
if(MUSL_GCC AND MUSL_LOADER AND NOT CMAKE_CROSSCOMPILING)
  configure_file(${MUSL_LOADER} ${built}/ld-musl.so.1 COPYONLY)
  leaks_with(musl ${MUSL_GCC} -Wl,--dynamic-linker=${built}/ld-musl.so.1)
  leaks_with(musl-static ${MUSL_GCC} -static)
endif()

find_program(GO go)
if(GO)
  set(go_settings GOCACHE=${CMAKE_CURRENT_BINARY_DIR}/go-cache)
  if(CMAKE_CROSSCOMPILING)
    list(APPEND go_settings GOARCH=arm64 CC=${CMAKE_C_COMPILER})
  endif()
  add_custom_command(OUTPUT workloads/grows DEPENDS workloads/probes/grows.go
    COMMAND ${CMAKE_COMMAND} -E env ${go_settings} CGO_ENABLED=0
            ${GO} build -o workloads/grows ${CMAKE_CURRENT_SOURCE_DIR}/workloads/probes/grows.go)
  # tests/harness/setups/go.py lists these, and builds the other kinds itself.
  file(GLOB shop_sources CONFIGURE_DEPENDS workloads/shop/*)
  set(go_programs workloads/grows)
  foreach(kind stripped plain cgo-pie)
    add_custom_command(OUTPUT workloads/shop-${kind} DEPENDS ${shop_sources}
      COMMAND ${CMAKE_COMMAND} -E env ${go_settings}
              ${CMAKE_CURRENT_SOURCE_DIR}/workloads/shop/build ${GO} ${kind}
              ${CMAKE_CURRENT_BINARY_DIR}/workloads/shop-${kind})
    list(APPEND go_programs workloads/shop-${kind})
  endforeach()
  add_custom_target(workloads_in_go ALL DEPENDS ${go_programs})
  add_dependencies(workloads workloads_in_go)
endif()

add_executable(useq-replay harness/programs/replay.c)
target_link_libraries(useq-replay PRIVATE useq_cli)
target_link_options(useq-replay PRIVATE LINKER:--wrap=counter_files_open LINKER:--strip-debug)
set_target_properties(useq-replay PROPERTIES
  LINKER_LANGUAGE CXX RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
add_dependencies(workloads useq-replay)

# Built only when asked for: USEQ=build/useq-old tries the older lowerings at this kernel's speed.
add_executable(useq-old EXCLUDE_FROM_ALL harness/programs/old_kernel.c)
target_link_libraries(useq-old PRIVATE useq_cli)
target_link_options(useq-old PRIVATE LINKER:--wrap=kernel_has LINKER:--strip-debug)
set_target_properties(useq-old PROPERTIES
  LINKER_LANGUAGE CXX RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})

add_executable(useq-symbolize harness/programs/symbolize.c)
target_link_libraries(useq-symbolize PRIVATE useq_runtime)
set_target_properties(useq-symbolize PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
add_dependencies(workloads useq-symbolize)

# For `ctest` on a build of one's own. scripts/test runs these itself, side by side.
foreach(place 6.1 6.12 host)
  add_test(NAME kernel-${place} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${place} --one-guest
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(kernel-${place} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 3000
    ENVIRONMENT "USEQ_BUILD=${CMAKE_BINARY_DIR};USEQ=$<TARGET_FILE:useq>")
endforeach()

# The rest test the same C in an ordinary build.
if(USEQ_STATIC)
  add_custom_target(arm64_short_workloads DEPENDS workload_stacks workload_exits workload_markers
    workload_interrupted unlinked)
  return()
endif()

add_subdirectory(bench)
add_subdirectory(fuzz)

pkg_check_modules(CMOCKA IMPORTED_TARGET cmocka)
if(NOT CMOCKA_FOUND OR NOT SDT_HEADERS)
  message(STATUS "The unit tests need libcmocka-dev and systemtap-sdt-dev, and are left out")
  return()
endif()

# A cmocka program, which needs no kernel and no root. The rest of the arguments are its sources.
function(unit_test name library)
  add_executable(unit_${name} ${ARGN})
  target_link_libraries(unit_${name} PRIVATE ${library} PkgConfig::CMOCKA)
  add_test(NAME unit-${name} COMMAND unit_${name})
  set_tests_properties(unit-${name} PROPERTIES TIMEOUT 120 ENVIRONMENT "DEBUGINFOD_URLS=;LC_ALL=C")
endfunction()

add_subdirectory(host)
add_subdirectory(runtime/stacks/symbols)
add_subdirectory(tools/why)
unit_test(rows useq_results results/test_packed_rows.c)
unit_test(use useq_runtime runtime/use/test_extend.c)
unit_test(stat useq_tools tools/stat/test_figures.c)
unit_test(watch useq_tools tools/watch/test_detector.c)
