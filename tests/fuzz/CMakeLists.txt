# One program holds every target: with libFuzzer for scripts/fuzz, or else with replay.c.
if(NOT SDT_HEADERS)
  return()
endif()

set(subjects "")
function(subject name)
  add_custom_command(OUTPUT ${name} DEPENDS subject.c
    COMMAND ${CMAKE_C_COMPILER} -O2 -nostdlib -fno-stack-protector -Wl,-e,start,-z,norelro
            -Wl,-z,noseparate-code,-z,max-page-size=16 ${ARGN}
            ${CMAKE_CURRENT_SOURCE_DIR}/subject.c -o ${name})
  set(subjects ${subjects} ${CMAKE_CURRENT_BINARY_DIR}/${name} PARENT_SCOPE)
endfunction()
subject(subject -g -fPIE -static-pie)
subject(subject-fixed -fno-PIE -static -fno-omit-frame-pointer)
set(plain_subjects ${subjects})
set(subjects "")
subject(inlined -static -g)
subject(inlined-4 -static -gdwarf-4)
subject(inlined-zlib -static -g -gz)
subject(inlined-split -static -g -gsplit-dwarf)
set(go_subjects "")
foreach(release 18 20)
  add_custom_command(OUTPUT go-subject-${release} DEPENDS go_subject.S
    COMMAND ${CMAKE_C_COMPILER} -nostdlib -static -s -DRELEASE=${release}
            -Wl,-z,noseparate-code,-z,max-page-size=16,-z,norelro
            ${CMAKE_CURRENT_SOURCE_DIR}/go_subject.S -o go-subject-${release})
  list(APPEND go_subjects ${CMAKE_CURRENT_BINARY_DIR}/go-subject-${release})
endforeach()
set(runtime_subjects "")
foreach(runtime PYTHON V8 HOTSPOT)
  add_custom_command(OUTPUT runtime-${runtime} DEPENDS runtime_subject.S
    COMMAND ${CMAKE_C_COMPILER} -nostdlib -shared -s -D${runtime} -Wl,-rpath,/nowhere
            -Wl,-z,noseparate-code,-z,max-page-size=16,-z,norelro,--no-as-needed
            ${CMAKE_CURRENT_SOURCE_DIR}/runtime_subject.S -lm -o runtime-${runtime})
  list(APPEND runtime_subjects ${CMAKE_CURRENT_BINARY_DIR}/runtime-${runtime})
endforeach()
add_custom_target(fuzz_subjects
  DEPENDS ${plain_subjects} ${subjects} ${go_subjects} ${runtime_subjects})

add_executable(fuzz fuzz.c script.c usdt.c unwind.c source.c go.c counters.c saved.c
  compared.c recording.c containers.c arguments.c symbols.c)
add_dependencies(fuzz fuzz_subjects)
target_compile_definitions(fuzz PRIVATE FUZZ_SUBJECT="${CMAKE_CURRENT_BINARY_DIR}/subject")
target_sources(fuzz PRIVATE "$<FILTER:$<TARGET_OBJECTS:useq_cli>,EXCLUDE,/main.c.o$>")
target_link_libraries(fuzz PRIVATE useq_tools)
set_target_properties(fuzz PROPERTIES LINKER_LANGUAGE CXX)
set(wrapped kernel_types_open kernel_types_close tracefs_open tracefs_close kallsyms_open
  binaries_locate parse mapped_folder_open_file open_regular_file)
list(TRANSFORM wrapped PREPEND LINKER:--wrap=)
target_link_options(fuzz PRIVATE -no-pie LINKER:--gc-sections ${wrapped})

if(USEQ_FUZZ)
  target_sources(fuzz PRIVATE libfuzzer.c)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
else()
  target_sources(fuzz PRIVATE replay.c)
endif()

# Lists a target's seeds for scripts/fuzz, and has the tests replay them.
function(fuzz_target name mutations)
  file(GLOB_RECURSE seeds CONFIGURE_DEPENDS seeds/${name}/*)
  list(APPEND seeds ${ARGN})
  list(JOIN seeds "," listed)
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/${name}.seeds ${listed})
  if(USEQ_SANITIZE AND NOT USEQ_FUZZ)
    # The readers' own warnings would bury a report.
    add_test(NAME fuzz-${name} COMMAND sh -c "\"$0\" \"$@\" 2>$1.log || ! tail -n 100 $1.log"
      $<TARGET_FILE:fuzz> ${name} ${mutations} ${seeds})
    set_tests_properties(fuzz-${name} PROPERTIES TIMEOUT 300
      ENVIRONMENT LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/leaks.txt)
  endif()
endfunction()

file(GLOB_RECURSE scripts CONFIGURE_DEPENDS ../compiler/scripts/*.useq ${PROJECT_SOURCE_DIR}/examples/*.useq)
fuzz_target(script 1500 ${scripts})
fuzz_target(usdt 3000 ${plain_subjects})
fuzz_target(unwind 2000 ${plain_subjects})
fuzz_target(source 2000 ${subjects})
fuzz_target(go 3000 ${go_subjects})
fuzz_target(counters 20000)
fuzz_target(saved 2000)
file(GLOB saved_runs CONFIGURE_DEPENDS seeds/saved/*)
fuzz_target(compared 300 ${saved_runs})
fuzz_target(recording 100)
fuzz_target(containers 1000)
fuzz_target(arguments 2000)
fuzz_target(symbols 1000 ${runtime_subjects})
if(NOT USEQ_SANITIZE)
  set_target_properties(fuzz PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
