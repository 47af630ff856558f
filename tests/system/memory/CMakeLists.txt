profd_test(system memory nlohmann_json::nlohmann_json)
