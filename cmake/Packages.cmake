# The targets deb, rpm, tarball and image.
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
set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE ${PROFD_DEB_ARCH})
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "init-system-helpers, systemd | systemd-standalone-sysusers | systemd-sysusers")
# libcurl and libdebuginfod are loaded only when the configuration asks for them.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libc6-dbg, libcurl4, ca-certificates")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS libdebuginfod1)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst postrm prerm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${PROJECT_SOURCE_DIR}/packaging/debian/)

set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_PACKAGE_ARCHITECTURE ${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_RPM_PACKAGE_LICENSE "Apache-2.0 AND (BSD-2-Clause OR GPL-2.0-only) AND BSD-3-Clause AND BSL-1.0 AND MIT AND LGPL-2.1-or-later")
set(CPACK_RPM_PACKAGE_VENDOR ${CPACK_PACKAGE_CONTACT})
set(CPACK_RPM_PACKAGE_DESCRIPTION ${CPACK_PACKAGE_DESCRIPTION})
set(CPACK_RPM_PACKAGE_REQUIRES_POST systemd)
set(CPACK_RPM_PACKAGE_SUGGESTS "libcurl, elfutils-debuginfod-client")
set(CPACK_RPM_USER_FILELIST "%config(noreplace) /etc/profd/profd.yaml")
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION /usr/lib/systemd /usr/lib/systemd/system /usr/lib/sysusers.d
    /usr/share/man /usr/share/man/man1 /usr/share/man/man5 /usr/share/man/man8)
# What the package holds itself, it neither needs nor offers.
set(CPACK_RPM_SPEC_MORE_DEFINE "%global __provides_exclude_from ^/usr/lib/profd/
%global __requires_exclude ^libZy
%global _build_id_links none
%global __os_install_post %{nil}")
set(CPACK_RPM_POST_INSTALL_SCRIPT_FILE ${PROJECT_SOURCE_DIR}/packaging/rpm/post)
set(CPACK_RPM_PRE_UNINSTALL_SCRIPT_FILE ${PROJECT_SOURCE_DIR}/packaging/rpm/preun)
set(CPACK_VERBATIM_VARIABLES ON)
if(CMAKE_CROSSCOMPILING)
  # dpkg-shlibdeps must ask the packages of the other CPU.
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${CMAKE_SYSROOT}/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE})
  set(for_dpkg env DEB_HOST_ARCH=${PROFD_DEB_ARCH} DPKG_ADMINDIR=${CMAKE_SYSROOT}/var/lib/dpkg)
endif()
include(CPack)

file(GLOB_RECURSE packaged_files CONFIGURE_DEPENDS config/* packaging/* systemd/*)
# profd_package(TARGET FILE COMMAND...). They install through the same files, so they take turns.
function(profd_package target file)
  add_custom_command(OUTPUT ${file}
    COMMAND flock ${PROJECT_BINARY_DIR}/packaging.lock ${ARGN}
    DEPENDS profd profctl manuals ${packaged_files}
    VERBATIM)
  add_custom_target(${target} DEPENDS ${file})
endfunction()

set(PROFD_DEB profd_${PROJECT_VERSION}_${PROFD_DEB_ARCH}.deb)
set(PROFD_RPM profd-${PROJECT_VERSION}-1.${CMAKE_SYSTEM_PROCESSOR}.rpm)
set(PROFD_TARBALL profd-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}.tar.gz)
profd_package(deb ${PROFD_DEB} ${for_dpkg} ${CMAKE_CPACK_COMMAND} -G DEB)
profd_package(rpm ${PROFD_RPM} ${CMAKE_CPACK_COMMAND} -G RPM)
profd_package(tarball ${PROFD_TARBALL} ${PROJECT_SOURCE_DIR}/packaging/make-tarball ${PROJECT_BINARY_DIR} ${PROFD_TARBALL})

set(libraries /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE})
set(held_notices ${PROFD_HELD_PACKAGES})
list(TRANSFORM held_notices REPLACE ".+" "/usr/share/doc/\\0/copyright")
set(PROFD_MAKE_IMAGE ${PROJECT_SOURCE_DIR}/packaging/container/make-image)
add_custom_command(OUTPUT profd-image.tar
  COMMAND ${PROFD_MAKE_IMAGE} profd-image.tar localhost/profd:latest profd
    $<TARGET_FILE:profd>=/usr/bin/profd $<TARGET_FILE:profctl>=/usr/bin/profctl
    ${PROJECT_SOURCE_DIR}/packaging/debian/copyright=/usr/share/doc/profd/copyright ${held_notices}
    ${libraries}/libcurl.so.4 ${libraries}/libdebuginfod.so.1 /etc/ssl/certs/ca-certificates.crt
    /lib/terminfo /usr/lib/locale/C.utf8 /usr/share/common-licenses
  DEPENDS profd profctl ${PROFD_MAKE_IMAGE}
  VERBATIM)
add_custom_target(image DEPENDS profd-image.tar)
