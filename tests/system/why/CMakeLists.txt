profd_test(system why nlohmann_json::nlohmann_json)
