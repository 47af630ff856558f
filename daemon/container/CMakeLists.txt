profd_library(container profd_process nlohmann_json::nlohmann_json)
