profd_library(process profd_base)
