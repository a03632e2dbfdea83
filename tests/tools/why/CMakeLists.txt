add_library(why_snapshot_file STATIC snapshot_file.c)
target_link_libraries(why_snapshot_file PUBLIC useq_tools)

unit_test(why why_snapshot_file test_rules.c)
target_compile_definitions(unit_why PRIVATE SNAPSHOTS="${CMAKE_CURRENT_SOURCE_DIR}/snapshots")

unit_test(budget why_snapshot_file test_budget.c)
unit_test(runtimes useq_tools test_runtimes.c)

unit_test(schedule useq_tools test_schedule.c)
set(faked clock_gettime clock_getcpuclockid ppoll step_start step_read step_pause step_stop step_finish
  step_end_yield is_target_at_limit run_rules machine_missing_capabilities follow_kernel_log process_table_scan
  use_open use_next_sample use_sample use_close_window publish_start publisher_push)
list(TRANSFORM faked PREPEND LINKER:--wrap=)
target_link_options(unit_schedule PRIVATE LINKER:--gc-sections ${faked})

# record_snapshots.py builds this when it needs it.
add_executable(useq-record EXCLUDE_FROM_ALL record.c)
target_link_libraries(useq-record PRIVATE why_snapshot_file useq_cli)
target_link_options(useq-record PRIVATE LINKER:--wrap=run_rules LINKER:--strip-debug)
set_target_properties(useq-record PROPERTIES
  LINKER_LANGUAGE CXX RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})

add_executable(why-replay EXCLUDE_FROM_ALL replay.c)
target_link_libraries(why-replay PRIVATE why_snapshot_file)
set_target_properties(why-replay PROPERTIES
  LINKER_LANGUAGE CXX RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
