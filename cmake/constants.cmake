# Writes the integer constants of the user-space API headers as a C table, so that a run needs no
# headers. Run with -DCLANG=... -DTRIPLE=... -DOUTPUT=... -P.

cmake_minimum_required(VERSION 3.20)

# The kernel's headers and the C library's clash, so each group is read alone. The first to define a
# name wins.
set(kernel_headers
  asm/ioctls asm/resource asm/socket asm/unistd linux/auxvec linux/capability linux/errno
  linux/eventpoll linux/falloc linux/fadvise linux/fanotify linux/fcntl linux/fs linux/futex
  linux/inotify linux/io_uring linux/ioprio linux/ipc linux/limits linux/magic linux/major
  linux/mempolicy linux/mman linux/mount linux/oom linux/poll linux/prctl linux/ptrace
  linux/resource linux/sched linux/seccomp linux/signal linux/time linux/wait linux/xattr)
set(network_headers
  linux/if linux/icmp linux/icmpv6 linux/if_arp linux/if_ether linux/if_packet linux/if_vlan
  linux/igmp linux/in linux/in6 linux/ip linux/ipv6 linux/neighbour linux/netfilter linux/netlink
  linux/pkt_sched linux/rtnetlink linux/sockios linux/tcp linux/udp linux/un)
set(library_headers
  dirent limits sched stdint unistd sys/socket sys/stat sys/syscall sys/wait)

set(folder ${OUTPUT}.parts)
file(MAKE_DIRECTORY ${folder})

function(run_clang source result)
  file(WRITE ${folder}/part.c "${source}")
  execute_process(COMMAND ${CLANG} --target=${TRIPLE} -D_GNU_SOURCE -w ${ARGN} ${folder}/part.c
    OUTPUT_VARIABLE output ERROR_VARIABLE errors RESULT_VARIABLE status)
  if(status AND NOT "-fsyntax-only" IN_LIST ARGN)
    message(FATAL_ERROR "cannot read the constants of the system's headers:\n${errors}")
  endif()
  set(${result} "${output}${errors}" PARENT_SCOPE)
endfunction()

# Sets `names` to those of its macros that are integer constants.
function(find_constants includes)
  run_clang("${includes}" macros -E -dM)
  string(REGEX MATCHALL "#define ([A-Z]|__NR_)[A-Za-z0-9_]* [^\n;{}\"[]+\n" definitions "${macros}")
  set(names)
  set(trials "${includes}#line 1\n")
  foreach(definition IN LISTS definitions)
    string(REGEX MATCH "^#define ([^ ]+) (.*)\n" unused "${definition}")
    set(name ${CMAKE_MATCH_1})
    set(meaning "${CMAKE_MATCH_2}")
    # Such a macro only announces one of the kernel's enumerators, which BTF has as they are now.
    if(name STREQUAL meaning AND (NOT group STREQUAL "library" OR
                                  name MATCHES "^SOCK_(STREAM|DGRAM|RAW|SEQPACKET)$"))
      continue()
    endif()
    list(APPEND names ${name})
    string(APPEND trials "_Static_assert(__builtin_classify_type(${name}) == 1 && "
                         "((${name}) || 1), \"\");\n")
  endforeach()
  run_clang("${trials}" errors -fsyntax-only -ferror-limit=0)
  string(REGEX MATCHALL "part\\.c:[0-9]+:[0-9]+: error" failures "${errors}")
  set(failed)
  foreach(failure IN LISTS failures)
    string(REGEX MATCH ":([0-9]+):" unused "${failure}")
    math(EXPR index "${CMAKE_MATCH_1} - 1")
    list(APPEND failed ${index})
  endforeach()
  if(NOT failed STREQUAL "")
    list(REMOVE_AT names ${failed})
  endif()
  set(names ${names} PARENT_SCOPE)
endfunction()

set(rows)
foreach(group kernel network library)
  list(TRANSFORM ${group}_headers REPLACE ".+" "#include <\\0.h>\n" OUTPUT_VARIABLE includes)
  list(JOIN includes "" includes)
  find_constants("${includes}")
  set(source "${includes}")
  foreach(name IN LISTS names)
    string(APPEND source "const __int128 value_of_${name} = ${name};\n")
  endforeach()
  run_clang("${source}" code -S -emit-llvm -o -)
  string(REGEX MATCHALL "@value_of_[^\n]* i128 -?[0-9]+" values "${code}")
  foreach(value IN LISTS values)
    string(REGEX MATCH "^@value_of_([^ ]+) .* i128 (-?)([0-9]+)" unused "${value}")
    if(NOT DEFINED has_${CMAKE_MATCH_1})
      set(has_${CMAKE_MATCH_1} TRUE)
      list(APPEND rows "    {\"${CMAKE_MATCH_1}\", ${CMAKE_MATCH_2}(Wide)${CMAKE_MATCH_3}U},\n")
    endif()
  endforeach()
endforeach()

list(SORT rows)
list(LENGTH rows count)
list(JOIN rows "" rows)
file(REMOVE_RECURSE ${folder})
file(WRITE ${OUTPUT} "#include \"compiler/library.h\"\n\n"
  "const HeaderConstant header_constants[] = {\n${rows}};\n"
  "const size_t header_constant_count = ${count};\n")
