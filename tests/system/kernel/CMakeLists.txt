profd_test(system kernel nlohmann_json::nlohmann_json)
