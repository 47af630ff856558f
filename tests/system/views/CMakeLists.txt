profd_test(system views profd_format profd_store PkgConfig::libcurl nlohmann_json::nlohmann_json)
