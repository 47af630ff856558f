find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS url)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
set(PROFD_FMT fmt::fmt)
find_package(nlohmann_json REQUIRED)
find_package(tl-expected REQUIRED)

# Each becomes the target PkgConfig::NAME.
foreach(package libbpf libcap libcurl libdw libelf liblzma libseccomp libsystemd libzstd ncursesw re2 yaml-cpp zlib)
  pkg_check_modules(${package} REQUIRED IMPORTED_TARGET ${package})
endforeach()
# re2.pc asks for C++11, which would override our standard.
set_property(TARGET PkgConfig::re2 PROPERTY INTERFACE_COMPILE_OPTIONS "")

include(${CMAKE_CURRENT_LIST_DIR}/Portable.cmake)
