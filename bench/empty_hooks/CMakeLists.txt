add_executable(empty_hooks empty_hooks.c)
set_target_properties(empty_hooks PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench/bin)
target_link_libraries(empty_hooks PRIVATE PkgConfig::libbpf)
