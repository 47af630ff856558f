profd_library(web profd_flame profd_http)
