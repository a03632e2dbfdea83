# LLVM's BPF back end and passes, linked statically: loading libLLVM.so doubles start-up time.
find_program(LLVM_CONFIG REQUIRED
  NAMES llvm-config-19 llvm-config-20 llvm-config-21 llvm-config-22 llvm-config)

function(ask_llvm variable)
  execute_process(COMMAND ${LLVM_CONFIG} ${ARGN} OUTPUT_VARIABLE answer
    OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(answer UNIX_COMMAND "${answer}")
  set(${variable} ${answer} PARENT_SCOPE)
endfunction()

ask_llvm(llvm_version --version)
if(llvm_version VERSION_LESS 19)
  message(FATAL_ERROR "useq needs LLVM 19 or later (Debian: llvm-19-dev), not ${llvm_version}")
endif()
ask_llvm(llvm_headers --includedir)
ask_llvm(llvm_archives --link-static --libfiles bpfcodegen bpfasmparser passes)
# Debian's LLVM has the same paths for every processor.
list(TRANSFORM llvm_headers PREPEND "${USEQ_SYSROOT}")
list(TRANSFORM llvm_archives PREPEND "${USEQ_SYSROOT}")

add_library(useq_llvm INTERFACE)
target_include_directories(useq_llvm SYSTEM INTERFACE ${llvm_headers})
target_link_libraries(useq_llvm INTERFACE ${llvm_archives} ${compression_libraries})
