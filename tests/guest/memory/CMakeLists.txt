profd_test(guest memory nlohmann_json::nlohmann_json)
