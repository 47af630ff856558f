profd_library(query profd_profile PkgConfig::re2)
