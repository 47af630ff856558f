profd_library(web profd_flame profd_http profd_why nlohmann_json::nlohmann_json)
