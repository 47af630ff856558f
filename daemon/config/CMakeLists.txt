profd_library(config profd_http profd_query profd_runtime PkgConfig::yaml-cpp)
