find_package(zydis REQUIRED)
profd_library(timing profd_base profd_format)
target_link_libraries(profd_timing PRIVATE Zydis::Zydis nlohmann_json::nlohmann_json)
