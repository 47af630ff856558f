profd_library(http profd_base)
