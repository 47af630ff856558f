file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(profd ${sources})
target_link_libraries(profd PRIVATE profd_binary profd_collect profd_config profd_probe profd_serve PkgConfig::libsystemd)
