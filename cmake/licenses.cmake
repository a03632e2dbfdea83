# Writes third-party-licenses.txt, with Debian's copyright file for each library in a static useq and
# the licences that those refer to. Each entry is a package and the archives that it accounts for;
# a test compares them with the linker's map.
set(linked_packages
  "libc6-dev libc.a libm.a libm-2.36.a libmvec.a" "libstdc++-12-dev libstdc++.a libgcc.a libgcc_eh.a"
  "llvm-19-dev libLLVM*.a" "libbpf-dev libbpf.a" "libelf-dev libelf.a libdw.a"
  "libiberty-dev libiberty.a" "zlib1g-dev libz.a" "libzstd-dev libzstd.a" "liblzma-dev liblzma.a"
  "libbz2-dev libbz2.a" "libyajl-dev libyajl_s.a" "libutf8proc-dev libutf8proc.a"
  "libmnl-dev libmnl.a")
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  list(APPEND linked_packages "libzydis-dev libzydis.a" "libzycore-dev headers")
endif()

set(licenses ${CMAKE_BINARY_DIR}/third-party-licenses.txt)
file(WRITE ${licenses}
  "The static useq contains these libraries, unchanged from Debian's packages. Their sources are\n"
  "at https://sources.debian.org. glibc, elfutils, libmnl and parts of libiberty are under the LGPL,\n"
  "which lets you change them and link useq again. Whoever gives you this program must also give or\n"
  "offer you their source, and useq's source or object files. `scripts/build-static` in useq's source\n"
  "does the linking.\n")
function(add_license title path)
  file(READ ${path} text)
  file(APPEND ${licenses} "\n\n======== ${title}\n\n${text}")
endfunction()

foreach(entry IN LISTS linked_packages)
  string(REGEX MATCH "^([^ ]+) (.*)" entry ${entry})
  set(path /usr/share/doc/${CMAKE_MATCH_1}/copyright)
  if(CMAKE_MATCH_1 STREQUAL libmnl-dev AND USEQ_MNL_LICENSE)
    set(path ${USEQ_MNL_LICENSE})
  endif()
  add_license("${CMAKE_MATCH_1}: ${CMAKE_MATCH_2}" ${path})
endforeach()
foreach(name Apache-2.0 GPL-2 GPL-3 LGPL-2 LGPL-2.1 LGPL-3)
  add_license(/usr/share/common-licenses/${name} /usr/share/common-licenses/${name})
endforeach()
install(FILES ${licenses} DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/useq)
