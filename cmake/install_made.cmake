# Runs during installation, for what depends on the prefix or is made by the binary.

# zsh on Debian looks in a different folder under /usr than under /usr/local.
set(zsh_folder site-functions)
if(CMAKE_INSTALL_PREFIX STREQUAL "/usr" AND EXISTS /etc/debian_version)
  set(zsh_folder vendor-completions)
endif()
file(INSTALL ${PACKAGING}/_useq DESTINATION ${SHARE}/zsh/${zsh_folder})

# The manual's links to the examples lead here.
file(CREATE_LINK ../../useq/examples $ENV{DESTDIR}${SHARE}/doc/useq/examples SYMBOLIC)
list(APPEND CMAKE_INSTALL_MANIFEST_FILES ${SHARE}/doc/useq/examples)

execute_process(COMMAND mktemp -d OUTPUT_VARIABLE work OUTPUT_STRIP_TRAILING_WHITESPACE
  COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${USEQ} -h OUTPUT_FILE ${work}/help COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${USEQ} list -f json sources OUTPUT_FILE ${work}/sources
  COMMAND_ERROR_IS_FATAL ANY)
configure_file(${PACKAGING}/useq.1.in ${work}/template @ONLY)
execute_process(COMMAND awk -f ${PACKAGING}/man.awk help sources template COMMAND gzip -9n
  WORKING_DIRECTORY ${work} OUTPUT_FILE ${work}/useq.1.gz COMMAND_ERROR_IS_FATAL ANY)
file(INSTALL ${work}/useq.1.gz DESTINATION ${SHARE}/man/man1)
file(REMOVE_RECURSE ${work})
