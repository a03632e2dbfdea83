add_executable(extend_test extend_test.c)
target_link_libraries(extend_test PRIVATE useq_runtime PkgConfig::CMOCKA)
add_test(NAME unit-use COMMAND extend_test)
