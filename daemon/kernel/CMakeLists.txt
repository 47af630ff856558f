profd_library(kernel profd_base profd_profile)
