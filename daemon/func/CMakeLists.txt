profd_library(func profd_collect profd_format profd_kernel profd_process profd_sampler profd_symbols)
target_link_libraries(profd_func PRIVATE profd_bpf_probes nlohmann_json::nlohmann_json)
# clang's own assembler cannot pad the trial functions to a size.
target_compile_options(profd_func PRIVATE $<$<CXX_COMPILER_ID:Clang>:-fno-integrated-as>)
