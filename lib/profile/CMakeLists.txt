profd_library(profile profd_base)
