# Finds the libraries other than LLVM. Sets `host_libraries`, YAJL and UTF8PROC.
if(USEQ_STATIC)
  set(CMAKE_FIND_LIBRARY_SUFFIXES .a)
  foreach(name bpf dw elf mnl iberty z zstd lzma bz2)
    find_library(STATIC_${name} ${name} REQUIRED)
    list(APPEND host_libraries ${STATIC_${name}})
  endforeach()
  set(compression_libraries ${STATIC_z} ${STATIC_zstd})
else()
  pkg_check_modules(BPF REQUIRED IMPORTED_TARGET libbpf>=1.1)
  pkg_check_modules(ELF REQUIRED IMPORTED_TARGET libelf libdw)
  pkg_check_modules(MNL REQUIRED IMPORTED_TARGET libmnl)
  set(compression_libraries z zstd)
  set(host_libraries PkgConfig::BPF PkgConfig::ELF PkgConfig::MNL iberty ${compression_libraries}
    lzma ${CMAKE_DL_LIBS})
endif()

# Unlike most readers of JSON, it hands over numbers as text, so none is cut to 53 or 63 bits.
# Linked statically where it can be, it costs a run that reads no file nothing.
find_library(YAJL NAMES libyajl_s.a yajl REQUIRED)
find_library(UTF8PROC NAMES libutf8proc.a utf8proc REQUIRED)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 AND ZYDIS_SOURCE)
  # Debian has no static Zydis.
  add_library(zydis STATIC)
  foreach(part Decoder DecoderData Register SharedData)
    target_sources(zydis PRIVATE ${ZYDIS_SOURCE}/src/${part}.c)
  endforeach()
  target_include_directories(zydis PRIVATE ${ZYDIS_SOURCE}/src PUBLIC ${ZYDIS_SOURCE}/include)
  target_compile_definitions(zydis PUBLIC ZYDIS_STATIC_BUILD ZYCORE_STATIC_BUILD)
  list(APPEND host_libraries zydis)
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  find_library(ZYDIS Zydis REQUIRED)
  list(APPEND host_libraries ${ZYDIS})
endif()
