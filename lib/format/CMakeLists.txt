profd_library(format profd_query PkgConfig::zlib)
