# The other compilers and linkers of the workloads, in a cross build.
set(GO ${CMAKE_CURRENT_LIST_DIR}/go CACHE FILEPATH "")
set(RUSTC ${CMAKE_CURRENT_LIST_DIR}/rustc CACHE FILEPATH "")
set(MUSL_GCC ${CMAKE_CURRENT_LIST_DIR}/musl-gcc CACHE FILEPATH "")
set(CMAKE_C_FLAGS -B${CMAKE_CURRENT_LIST_DIR} CACHE STRING "")
