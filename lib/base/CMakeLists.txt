profd_library(base ${PROFD_FMT} tl::expected Boost::headers Threads::Threads)
target_link_libraries(profd_base PRIVATE Boost::url)
