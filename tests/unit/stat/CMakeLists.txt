add_executable(stat_test stat_test.c)
target_link_libraries(stat_test PRIVATE useq_tools PkgConfig::CMOCKA)
add_test(NAME unit-stat COMMAND stat_test)
