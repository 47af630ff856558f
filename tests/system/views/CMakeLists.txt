profd_test(system views profd_format PkgConfig::libcurl nlohmann_json::nlohmann_json)
