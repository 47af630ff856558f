profd_library(flame profd_api profd_format profd_query)

include(embed_page.cmake)
target_include_directories(profd_flame SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded)
