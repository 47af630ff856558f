profd_library(base fmt::fmt tl::expected Boost::headers Threads::Threads)
