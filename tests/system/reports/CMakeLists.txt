profd_test(system reports profd_format nlohmann_json::nlohmann_json)
