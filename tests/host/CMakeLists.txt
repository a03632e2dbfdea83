# Fixtures are programs whose symbols, notes and DWARF the tests read. The way that each is compiled
# is the point, so they take none of the project's flags.
set(fixtures ${CMAKE_CURRENT_BINARY_DIR}/fixtures)
file(MAKE_DIRECTORY ${fixtures})
set(fixture_files "")
function(fixture name compiler source)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/fixtures/${source})
  add_custom_command(OUTPUT ${fixtures}/${name}
    COMMAND ${compiler} -I${PROJECT_SOURCE_DIR} ${ARGN} ${source} -o ${fixtures}/${name}
    DEPENDS ${source} fixtures/layout.h)
  set(fixture_files ${fixture_files} ${fixtures}/${name} PARENT_SCOPE)
endfunction()

fixture(c-plain ${CMAKE_C_COMPILER} subject.c -g -O0)
fixture(c-optimised ${CMAKE_C_COMPILER} subject.c -g -O2 -fipa-cp-clone -fPIE -pie)
fixture(c-fixed-dwarf4 ${CMAKE_C_COMPILER} subject.c -gdwarf-4 -O2 -fno-PIE -no-pie)
fixture(c-no-id ${CMAKE_C_COMPILER} subject.c -g -O1 -Wl,--build-id=none)
fixture(cxx-plain ${CMAKE_CXX_COMPILER} subject.cc -g -O0)
fixture(cxx-optimised ${CMAKE_CXX_COMPILER} subject.cc -g -O2)
fixture(cxx-type-units ${CMAKE_CXX_COMPILER} subject.cc -g -O2 -fdebug-types-section)
find_program(CLANG NAMES clang-19 clang)
if(CLANG)
  fixture(c-clang ${CLANG} subject.c -g -O2)
  fixture(cxx-clang ${CLANG} subject.cc --driver-mode=g++ -g -O2)
endif()
add_custom_target(unit_fixtures DEPENDS ${fixture_files})

add_library(unit_support STATIC support.c stopped.c)
target_compile_definitions(unit_support PUBLIC
  FIXTURES="${fixtures}" SOURCE_FOLDER="${PROJECT_SOURCE_DIR}" C_COMPILER="${CMAKE_C_COMPILER}")
target_link_libraries(unit_support PUBLIC useq_host PkgConfig::CMOCKA)
add_dependencies(unit_support unit_fixtures)

file(GLOB units CONFIGURE_DEPENDS test_*.c)
foreach(source IN LISTS units)
  get_filename_component(name ${source} NAME_WE)
  string(REPLACE "test_" "" name ${name})
  unit_test(${name} unit_support ${source})
endforeach()
