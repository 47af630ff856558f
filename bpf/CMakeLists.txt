include(${PROJECT_SOURCE_DIR}/cmake/Bpf.cmake)

file(GLOB programs CONFIGURE_DEPENDS *.bpf.c)
foreach(program ${programs})
  profd_bpf(${program})
endforeach()
