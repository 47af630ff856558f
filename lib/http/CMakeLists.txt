profd_library(http profd_base)
if(PROFD_SANITIZE STREQUAL "thread")
  # TSan cannot follow Asio's fences. It sees the mutex that also orders the handlers.
  target_compile_definitions(profd_http PRIVATE BOOST_ASIO_DISABLE_FENCED_BLOCK)
endif()
