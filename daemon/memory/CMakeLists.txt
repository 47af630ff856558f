profd_library(memory profd_account)
