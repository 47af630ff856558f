profd_library(metrics profd_query)
