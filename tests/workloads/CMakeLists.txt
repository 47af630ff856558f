# Programs that measure themselves, built as distributions build theirs: optimised, with no frame pointers.
# They take none of the project's own flags, so a sanitizer or a build type never changes their stacks.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin)
set(CMAKE_UNITY_BUILD OFF)
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
set(CMAKE_C_FLAGS_${build_type} "")
set(CMAKE_CXX_FLAGS_${build_type} "")
set(CMAKE_EXE_LINKER_FLAGS "")
set_directory_properties(PROPERTIES COMPILE_OPTIONS "" COMPILE_DEFINITIONS "" LINK_OPTIONS "")
add_compile_options(-O2 -g -fomit-frame-pointer -Wall -Wextra $<$<BOOL:${PROFD_WERROR}>:-Werror>)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  add_compile_options(-mbranch-protection=standard)  # which a CPU without pointer authentication ignores
endif()
include_directories(${CMAKE_CURRENT_SOURCE_DIR})

# profd_workload(NAME SOURCE...): the target workload_NAME, which tests find as Workload("NAME").
function(profd_workload name)
  add_executable(workload_${name} ${ARGN})
  set_target_properties(workload_${name} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(workload_${name} PRIVATE Threads::Threads)
  add_dependencies(workloads workload_${name})
endfunction()

file(GLOB sources CONFIGURE_DEPENDS *.c *.cc)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  profd_workload(${name} ${source})
endforeach()

# Workloads that need a special build.
profd_add_subfolders()
