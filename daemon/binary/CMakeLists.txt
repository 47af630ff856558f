profd_library(binary profd_elf profd_profile PkgConfig::libcap PkgConfig::libseccomp PkgConfig::zlib ${CMAKE_DL_LIBS})
