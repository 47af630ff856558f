profd_test(system views profd_format profd_history PkgConfig::libcurl nlohmann_json::nlohmann_json)
