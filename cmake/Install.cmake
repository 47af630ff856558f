set(manual_sources ${PROJECT_SOURCE_DIR}/packaging/man)
file(GLOB manual_inputs CONFIGURE_DEPENDS ${manual_sources}/* config/profd.yaml)
set(manuals man/man1/profctl.1.gz man/man5/profd.yaml.5.gz man/man8/profd.8.gz)
add_custom_command(OUTPUT ${manuals}
  COMMAND ${manual_sources}/build $<TARGET_FILE:profctl> man
  DEPENDS profctl ${manual_inputs}
  VERBATIM)
add_custom_target(manuals ALL DEPENDS ${manuals})

install(TARGETS profd profctl)
install(DIRECTORY ${PROJECT_BINARY_DIR}/man/ TYPE MAN FILE_PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
install(FILES systemd/profd.sysusers DESTINATION lib/sysusers.d RENAME profd.conf)
install(FILES packaging/completion/profctl.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
        RENAME profctl)
install(FILES README.md LICENSE packaging/debian/copyright TYPE DOC)
install(DIRECTORY config docs TYPE DOC)

configure_file(cmake/InstallForPrefix.cmake.in InstallForPrefix.cmake @ONLY)
install(SCRIPT ${PROJECT_BINARY_DIR}/InstallForPrefix.cmake)

set(CPACK_GENERATOR DEB)
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_PACKAGE_CONTACT "The profd project" CACHE STRING "The package's Maintainer field")
set(CPACK_PACKAGE_DESCRIPTION
    "profd accounts for the time of every thread: running, waiting for a CPU, blocked,
and kernel work done on its behalf. It keeps its own history, and needs no server
and no recompiling. profctl shows the result as tables and flame graphs.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "init-system-helpers, systemd | systemd-standalone-sysusers | systemd-sysusers")
# libcurl and libdebuginfod are loaded only when the configuration asks for them.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libc6-dbg, libcurl4, ca-certificates")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS libdebuginfod1)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst postrm prerm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${PROJECT_SOURCE_DIR}/packaging/debian/)
include(CPack)

set(PROFD_DEB profd_${PROJECT_VERSION}_${PROFD_DEB_ARCH}.deb)
file(GLOB_RECURSE packaged_files CONFIGURE_DEPENDS config/* packaging/* systemd/*)
add_custom_command(OUTPUT ${PROFD_DEB}
  COMMAND ${CMAKE_CPACK_COMMAND}
  DEPENDS profd profctl manuals ${packaged_files}
  VERBATIM)
add_custom_target(deb DEPENDS ${PROFD_DEB})

set(libraries /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE})
set(PROFD_MAKE_IMAGE ${PROJECT_SOURCE_DIR}/packaging/container/make-image)
add_custom_command(OUTPUT profd-image.tar
  COMMAND ${PROFD_MAKE_IMAGE} profd-image.tar localhost/profd:latest profd
    $<TARGET_FILE:profd>=/usr/bin/profd $<TARGET_FILE:profctl>=/usr/bin/profctl
    ${PROJECT_SOURCE_DIR}/packaging/debian/copyright=/usr/share/doc/profd/copyright
    ${libraries}/libcurl.so.4 ${libraries}/libdebuginfod.so.1 /etc/ssl/certs/ca-certificates.crt
    /lib/terminfo /usr/lib/locale/C.utf8 /usr/share/common-licenses
  DEPENDS profd profctl ${PROFD_MAKE_IMAGE}
  VERBATIM)
add_custom_target(image DEPENDS profd-image.tar)
