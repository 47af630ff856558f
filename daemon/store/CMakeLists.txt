profd_library(store profd_profile PkgConfig::sqlite3 PkgConfig::libzstd)
