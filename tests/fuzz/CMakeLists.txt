# Only `scripts/test fuzz` builds it, with clang and -fsanitize=fuzzer-no-link. Elsewhere it is there for the linter.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(fuzz_parsers EXCLUDE_FROM_ALL ${sources})
set_target_properties(fuzz_parsers PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
target_link_options(fuzz_parsers PRIVATE -fsanitize=fuzzer)
target_link_libraries(fuzz_parsers PRIVATE profd_config profd_serve profd_collect)
# clang and g++ mangle one function of Debian's libfmt differently, so main.cc instantiates it.
target_compile_definitions(fuzz_parsers PRIVATE FMT_HEADER_ONLY)
