# Only this guest has a PMU.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  profd_test(guest counters nlohmann_json::nlohmann_json)
endif()
