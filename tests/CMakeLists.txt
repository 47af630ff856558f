find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

# profd_test(KIND NAME DEPENDENCY...): the .cc files of the current folder, as the program KIND_NAME_test.
function(profd_test kind name)
  set(target ${kind}_${name}_test)
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  add_executable(${target} ${sources})
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  # Optimising test bodies would double their build time and gain nothing.
  target_compile_options(${target} PRIVATE -O0)
  target_link_libraries(${target} PRIVATE GTest::gmock_main ${ARGN})
  add_test(NAME ${kind}.${name} COMMAND ${target})
  set_tests_properties(${kind}.${name} PROPERTIES LABELS ${kind})
endfunction()

profd_add_subfolders()
