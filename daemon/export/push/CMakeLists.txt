profd_library(push profd_format profd_query ${CMAKE_DL_LIBS})
target_include_directories(profd_push PRIVATE ${libcurl_INCLUDE_DIRS})
