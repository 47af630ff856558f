set(manual_sources ${PROJECT_SOURCE_DIR}/packaging/man)
file(GLOB manual_inputs CONFIGURE_DEPENDS ${manual_sources}/* config/profd.yaml)
set(manuals man/man1/profctl.1.gz man/man5/profd.yaml.5.gz man/man8/profd.8.gz)
add_custom_command(OUTPUT ${manuals}
  COMMAND ${manual_sources}/build man ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:profctl>
  DEPENDS profctl ${manual_inputs}
  VERBATIM)
add_custom_target(manuals ALL DEPENDS ${manuals})

install(TARGETS profd profctl)
if(PROFD_PORTABLE)
  foreach(library ${PROFD_BUNDLED_LIBRARY})
    get_target_property(file ${library} LOCATION)
    string(REGEX MATCH "[^/]*\\.so\\.[0-9]+\\.[0-9]+" soname ${file})
    install(FILES ${file} DESTINATION lib/profd RENAME ${soname})
    set_target_properties(profd PROPERTIES INSTALL_RPATH $ORIGIN/../lib/profd)
  endforeach()
  foreach(package libboost1.81-dev libcli11-dev libiberty-dev libprotozero-dev llvm-22-dev nlohmann-json3-dev
                  ${PROFD_HELD_PACKAGES})
    file(REAL_PATH ${CMAKE_SYSROOT}/usr/share/doc/${package}/copyright notice)
    install(FILES ${notice} DESTINATION ${CMAKE_INSTALL_DOCDIR}/licences RENAME ${package})
  endforeach()
endif()
install(DIRECTORY ${PROJECT_BINARY_DIR}/man/ TYPE MAN FILE_PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
install(FILES systemd/profd.sysusers DESTINATION lib/sysusers.d RENAME profd.conf)
install(FILES packaging/completion/profctl.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
        RENAME profctl)
install(FILES README.md CHANGELOG.md LICENSE packaging/debian/copyright TYPE DOC)
install(DIRECTORY config docs TYPE DOC)

configure_file(cmake/InstallForPrefix.cmake.in InstallForPrefix.cmake @ONLY)
install(SCRIPT ${PROJECT_BINARY_DIR}/InstallForPrefix.cmake)

include(cmake/Packages.cmake)
