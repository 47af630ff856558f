profd_library(config profd_http profd_query yaml-cpp)
