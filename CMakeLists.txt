cmake_minimum_required(VERSION 3.20)
project(useq VERSION 0.1.0 LANGUAGES C CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
option(USEQ_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(USEQ_FUZZ "Also instrument for libFuzzer, as scripts/fuzz does" OFF)
option(USEQ_STATIC "Link no shared library, as scripts/build-static does" OFF)

find_package(BISON 3.6 REQUIRED)
find_package(FLEX 2.6 REQUIRED)
find_package(PkgConfig REQUIRED)
include(cmake/libraries.cmake)
include(cmake/embed_text.cmake)
include(cmake/llvm.cmake)

set(generated ${CMAKE_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated}/grammar)

add_library(useq_options INTERFACE)
target_include_directories(useq_options INTERFACE ${CMAKE_SOURCE_DIR} ${generated})
target_compile_definitions(useq_options INTERFACE _GNU_SOURCE USEQ_VERSION="${PROJECT_VERSION}")
target_compile_options(useq_options INTERFACE
  -Wall -Wextra -Werror -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
  # These are the defaults on x86-64, and make arm64 give the same results.
  -fsigned-char -ffp-contract=off)
if(USEQ_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  # Reports need only lines, and this halves the time that it takes to compile.
  target_compile_options(useq_options INTERFACE -O1 -g1)
  target_compile_options(useq_options INTERFACE ${sanitizers})
  target_link_options(useq_options INTERFACE ${sanitizers})
  target_compile_definitions(useq_options INTERFACE USEQ_SANITIZE)
endif()
if(USEQ_STATIC)
  target_compile_definitions(useq_options INTERFACE USEQ_STATIC)
  target_link_options(useq_options INTERFACE -static)
endif()
if(USEQ_FUZZ)
  target_compile_options(useq_options INTERFACE -fsanitize=fuzzer-no-link)
  # Tracing each comparison in a search of the kernel's names would take nearly all of the time.
  set_source_files_properties(base/text.c host/kernel/btf.c PROPERTIES
    COMPILE_OPTIONS -fno-sanitize=fuzzer-no-link)
endif()

# One library for each top-level folder, linked only to those that it may include.
function(useq_library folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${CMAKE_SOURCE_DIR}/${folder}/*.c)
  list(FILTER sources EXCLUDE REGEX "\\.bpf\\.c$")
  if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    list(FILTER sources EXCLUDE REGEX "/host/arch/x86_64/")
  endif()
  add_library(useq_${folder} STATIC ${sources} ${ARGN})
  target_link_libraries(useq_${folder} PUBLIC useq_options)
endfunction()

useq_library(base)
target_link_libraries(useq_base PUBLIC ${UTF8PROC} m)

useq_library(host)
target_link_libraries(useq_host PUBLIC useq_base ${host_libraries} ${YAJL})

bison_target(parser grammar/parser.y ${generated}/grammar/parser.c
  DEFINES_FILE ${generated}/grammar/parser.h COMPILE_FLAGS "-Wall -Werror")
flex_target(lexer grammar/lexer.l ${generated}/grammar/lexer.c)
add_flex_bison_dependency(lexer parser)
useq_library(grammar ${BISON_parser_OUTPUTS} ${FLEX_lexer_OUTPUTS})
target_link_libraries(useq_grammar PUBLIC useq_base)

file(GLOB stdlib CONFIGURE_DEPENDS ${CMAKE_SOURCE_DIR}/stdlib/*.useq
  ${CMAKE_SOURCE_DIR}/stdlib/requests/*.useq)
add_custom_command(OUTPUT ${generated}/stdlib.c
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_SOURCE_DIR}/stdlib -DOUTPUT=${generated}/stdlib.c
          -P ${CMAKE_SOURCE_DIR}/cmake/embed.cmake
  DEPENDS ${stdlib} cmake/embed.cmake)
find_program(BPF_CLANG NAMES clang-19 clang-20 clang-21 clang REQUIRED)
add_custom_command(OUTPUT ${generated}/constants.c
  COMMAND ${CMAKE_COMMAND} -DCLANG=${BPF_CLANG} -DOUTPUT=${generated}/constants.c
          -DTRIPLE=${CMAKE_SYSTEM_PROCESSOR}-linux-gnu -P ${CMAKE_SOURCE_DIR}/cmake/constants.cmake
  DEPENDS cmake/constants.cmake)
useq_library(compiler ${generated}/stdlib.c ${generated}/constants.c)
target_link_libraries(useq_compiler PUBLIC useq_grammar useq_host PRIVATE useq_llvm)

embed_text(picture_parts results/formats/svg/flame.js results/formats/svg/picture.css
  results/formats/html/page.js results/formats/html/page.css)
useq_library(results ${picture_parts})
target_link_libraries(useq_results PUBLIC useq_base ${YAJL} ${compression_libraries})

include(cmake/unwinder.cmake)
useq_library(runtime ${generated}/unwinder.c ${generated}/bounded_unwinder.c)
target_link_libraries(useq_runtime PUBLIC useq_host useq_results)

file(GLOB why_programs RELATIVE ${CMAKE_SOURCE_DIR} CONFIGURE_DEPENDS
  ${CMAKE_SOURCE_DIR}/stdlib/why/*.useq)
embed_text(why_steps ${why_programs})
embed_text(watch_parts stdlib/watch/endings.useq stdlib/watch/latencies.useq
  tools/watch/history.js tools/watch/history.css)
useq_library(tools ${why_steps} ${watch_parts})
target_link_libraries(useq_tools PUBLIC useq_compiler useq_runtime)
# Students read the workloads' stacks, where a call in last place must keep its caller's frame.
file(GLOB_RECURSE lab CONFIGURE_DEPENDS ${CMAKE_SOURCE_DIR}/tools/lab/*.c)
set_source_files_properties(${lab} PROPERTIES COMPILE_OPTIONS -fno-optimize-sibling-calls)

file(GLOB cli CONFIGURE_DEPENDS ${CMAKE_SOURCE_DIR}/cli/*.c)
add_library(useq_cli OBJECT ${cli})
target_link_libraries(useq_cli PUBLIC useq_tools)
# Relocating LLVM's tables at each start would cost more than compiling a query.
target_link_options(useq_cli PUBLIC -no-pie -static-libstdc++ -static-libgcc
  LINKER:--as-needed LINKER:--gc-sections)
add_executable(useq)
target_link_libraries(useq PRIVATE useq_cli)
set_target_properties(useq PROPERTIES LINKER_LANGUAGE CXX)

include(cmake/install.cmake)
if(USEQ_STATIC)
  target_link_options(useq PRIVATE LINKER:-Map=useq.map -T${CMAKE_SOURCE_DIR}/cmake/static.ld)
  include(cmake/licenses.cmake)
endif()

option(BUILD_TESTING "Build the tests and their workloads" ON)
if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
