# What `cmake --install` puts in place, and the .deb that `cpack` makes of it.
include(GNUInstallDirs)
set(share ${CMAKE_INSTALL_DATAROOTDIR})

install(TARGETS useq)
# Only LLVM's names go: students read the lessons' functions in stacks.
install(CODE "
  cmake_path(APPEND CMAKE_INSTALL_PREFIX ${CMAKE_INSTALL_BINDIR} useq OUTPUT_VARIABLE binary)
  execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND \"${CMAKE_STRIP}\" --strip-debug --wildcard
    --strip-symbol=_Z* \"\$ENV{DESTDIR}\${binary}\")")
install(FILES README.md DESTINATION ${share}/doc/useq)
install(DIRECTORY docs DESTINATION ${share}/doc/useq)
# Not under doc/, which minimal systems leave out.
install(DIRECTORY examples DESTINATION ${share}/useq USE_SOURCE_PERMISSIONS)
install(FILES packaging/useq.bash DESTINATION ${share}/bash-completion/completions RENAME useq)
# No script in the package enables it.
install(FILES packaging/useq-watch.service DESTINATION lib/systemd/system)
install(DIRECTORY packaging/vim/ DESTINATION ${share}/vim/vimfiles)
install(CODE "
  set(USEQ ${CMAKE_CROSSCOMPILING_EMULATOR} \"$<TARGET_FILE:useq>\")
  set(PACKAGING \"${CMAKE_SOURCE_DIR}/packaging\")
  set(PROJECT_VERSION ${PROJECT_VERSION})
  set(SHARE \"\${CMAKE_INSTALL_PREFIX}/${share}\")
  include(\"${CMAKE_SOURCE_DIR}/cmake/install_made.cmake\")")

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The useq project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Linux tracer with the USE method built in")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "useq runs bpftrace programs, and one-line queries over disks, CPUs, system
calls and the network, with exact counts, percentiles and whole stacks.
It holds its own compiler, and needs no LLVM or kernel headers.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE arm64)
endif()
set(CPACK_DEBIAN_PACKAGE_SUGGESTS prometheus-node-exporter)
if(NOT USEQ_STATIC)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  string(PREPEND CPACK_DEBIAN_PACKAGE_SUGGESTS "libdebuginfod1, ")
endif()
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
include(CPack)
