# A portable build holds every library that distributions do not all have under one name, so its packages install on
# any whose C library is no older. Debian 12 has the oldest that is supported, and the archives to do it with.
cmake_host_system_information(RESULT distribution QUERY DISTRIB_ID DISTRIB_VERSION_ID)
string(COMPARE EQUAL "${distribution};${PROFD_SANITIZE}" "debian;12;" portable_by_default)
option(PROFD_PORTABLE "Build programs and packages that also run on other distributions" ${portable_by_default})
if(NOT PROFD_PORTABLE)
  return()
endif()

# link_in(TARGET ARCHIVE...)
function(link_in target)
  foreach(archive ${ARGN})
    find_library(${archive}_ARCHIVE lib${archive}.a REQUIRED)
    list(APPEND archives ${${archive}_ARCHIVE})
  endforeach()
  set_property(TARGET ${target} PROPERTY INTERFACE_LINK_LIBRARIES ${archives})
endfunction()

link_in(PkgConfig::libbpf bpf)
target_link_libraries(PkgConfig::libbpf INTERFACE PkgConfig::libelf PkgConfig::zlib)
link_in(PkgConfig::ncursesw ncursesw tinfo)
link_in(PkgConfig::re2 re2)
link_in(PkgConfig::yaml-cpp yaml-cpp)
# The archive brings unused code that needs glibc 2.36. mold would drop the code and keep the need.
set(PROFD_PROGRAM_LINK_OPTIONS -static-libstdc++ -fuse-ld=bfd -Wl,--gc-sections)
add_library(fmt_archive STATIC ${CMAKE_CURRENT_LIST_DIR}/fmt_archive.cc)
target_include_directories(fmt_archive SYSTEM PUBLIC $<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>)
set(PROFD_FMT fmt_archive)

# Whose notices go into the packages.
set(PROFD_HELD_PACKAGES libbpf-dev libfmt-dev libncurses-dev libre2-dev libstdc++6 libyaml-cpp-dev)
