if(NOT TARGET profd)
  return()
endif()
profd_test(guest containers nlohmann_json::nlohmann_json PkgConfig::yaml-cpp)

file(REAL_PATH /usr/bin/python3 interpreter)
string(REPLACE /bin/ /lib/ python ${interpreter})
add_custom_command(OUTPUT till-image.tar
  COMMAND ${PROFD_MAKE_IMAGE} till-image.tar localhost/till:1 pause ${interpreter}=/usr/bin/python3
    ${python}/os.py ${python}/encodings/__init__.py ${python}/encodings/aliases.py ${python}/encodings/utf_8.py
    ${CMAKE_CURRENT_SOURCE_DIR}/till.py=/till.py $<TARGET_FILE:guest_pause>=/usr/bin/pause
  DEPENDS till.py guest_pause ${PROFD_MAKE_IMAGE}
  VERBATIM)
add_executable(guest_pause pause.c)
add_custom_target(guest_containers_inputs
  COMMAND ${PROJECT_SOURCE_DIR}/tests/guest/rig/fetch-runtimes podman
  DEPENDS till-image.tar
  VERBATIM)
add_dependencies(guest_containers_test guest_containers_inputs)
