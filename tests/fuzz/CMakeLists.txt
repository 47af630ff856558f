file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(fuzz_targets OBJECT ${sources})
target_compile_options(fuzz_targets PRIVATE -O0)
target_link_libraries(fuzz_targets PUBLIC profd_config profd_serve profd_collect profd_func profd_cli_common profd_why)
# clang and g++ mangle one function of Debian's libfmt differently, so main.cc instantiates it.
target_compile_definitions(fuzz_targets PRIVATE FMT_HEADER_ONLY)

# Only `scripts/test fuzz` links it, with clang and -fsanitize=fuzzer-no-link.
add_executable(fuzz_parsers EXCLUDE_FROM_ALL)
set_target_properties(fuzz_parsers PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
target_link_options(fuzz_parsers PRIVATE -fsanitize=fuzzer)
target_link_libraries(fuzz_parsers PRIVATE fuzz_targets)
