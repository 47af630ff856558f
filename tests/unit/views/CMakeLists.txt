profd_test(unit views profd_history profd_tui profd_web nlohmann_json::nlohmann_json)
