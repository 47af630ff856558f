file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(profd_test_support STATIC ${sources})
target_compile_options(profd_test_support PRIVATE -O0)
target_include_directories(profd_test_support PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(profd_test_support PUBLIC profd_base GTest::gtest)

# Tests find everything relative to their own program, so they still run where the checkout is mounted elsewhere.
file(RELATIVE_PATH source_from_tests ${PROJECT_BINARY_DIR}/tests ${PROJECT_SOURCE_DIR})
file(CREATE_LINK ${source_from_tests} ${PROJECT_BINARY_DIR}/tests/source SYMBOLIC)
