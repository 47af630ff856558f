# profd_library(NAME DEPENDENCY...): the .cc files of the current folder, as the static library profd_NAME.
# Its part for this CPU, if it has one, is in daemon/arch/CPU/NAME. That of a runtime is its own arch/CPU.cc.
function(profd_library name)
  file(GLOB sources CONFIGURE_DEPENDS *.cc ${PROFD_ARCH_DIR}/${name}/*.cc arch/${CMAKE_SYSTEM_PROCESSOR}.cc)
  add_library(profd_${name} STATIC ${sources})
  target_include_directories(profd_${name} PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR})
  target_link_libraries(profd_${name} PUBLIC ${ARGN})
endfunction()

# profd_program(NAME DEPENDENCY...): the .cc files of the current folder, as a program that is installed.
function(profd_program name)
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE ${ARGN})
  target_link_options(${name} PRIVATE ${PROFD_PROGRAM_LINK_OPTIONS})
endfunction()

# Adds every subfolder that has a CMakeLists.txt.
function(profd_add_subfolders)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list ${lists})
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()
