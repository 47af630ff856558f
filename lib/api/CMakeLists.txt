profd_library(api profd_query nlohmann_json::nlohmann_json)
