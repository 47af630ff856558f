add_executable(empty_hooks empty_hooks.c)
target_link_libraries(empty_hooks PRIVATE PkgConfig::libbpf)
