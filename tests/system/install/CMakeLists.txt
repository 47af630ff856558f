if(NOT TARGET manuals)
  return()
endif()
profd_test(system install)
add_dependencies(system_install_test manuals)
target_compile_definitions(system_install_test PRIVATE
  PROFD_CMAKE="${CMAKE_COMMAND}" PROFD_SOURCE_DIR="${PROJECT_SOURCE_DIR}" PROFD_BUILD_DIR="${PROJECT_BINARY_DIR}")
add_dependencies(system_install_test rpm tarball)
target_compile_definitions(system_install_test PRIVATE PROFD_RPM="${PROFD_RPM}" PROFD_TARBALL="${PROFD_TARBALL}"
                           PROFD_PORTABLE=$<BOOL:${PROFD_PORTABLE}>)
