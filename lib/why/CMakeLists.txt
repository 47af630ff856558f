profd_library(why profd_api)
