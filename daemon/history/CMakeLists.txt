profd_library(history profd_store profd_query)
