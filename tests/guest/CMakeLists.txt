# Tests that need a machine of their own. Building them fetches kernels, so only the target guest_tests does it.
set_directory_properties(PROPERTIES EXCLUDE_FROM_ALL ON)

# profd_guest_module(NAME): NAME.c of the current folder, built for each guest kernel by the target guest_module_NAME.
# Tests find it as GuestModule("NAME"). It has BTF on 6.12 and none on 6.1, as Debian's headers have it.
function(profd_guest_module name)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/${name}.c)
  if(PROFD_DEB_ARCH STREQUAL arm64)
    set(prefix arm64-)
  endif()
  foreach(series 6.1 6.12)
    set(module ${PROJECT_BINARY_DIR}/tests/modules/${series}/${name}.ko)
    add_custom_command(
      OUTPUT ${module}
      COMMAND ${PROJECT_SOURCE_DIR}/tests/guest/rig/build-module ${prefix}${series} ${source} ${module}
      DEPENDS ${source}
      VERBATIM)
    list(APPEND modules ${module})
  endforeach()
  add_custom_target(guest_module_${name} DEPENDS ${modules})
  add_dependencies(guest_tests guest_module_${name})
endfunction()

profd_add_subfolders()
