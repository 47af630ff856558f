find_program(PROFD_BPF_CLANG NAMES clang-16 clang-17 clang-18 clang-19 clang REQUIRED)
# Ubuntu's bpftool is a script that wants the tools of the running kernel. Those of any kernel will do.
file(GLOB kernel_tools /usr/lib/linux-tools/* /usr/lib/linux-tools-*)
find_program(PROFD_BPFTOOL NAMES bpftool HINTS ${kernel_tools} PATHS /usr/sbin REQUIRED)
set(PROFD_BTF /sys/kernel/btf/vmlinux CACHE FILEPATH "The BTF of any kernel from 6.1 on, to generate vmlinux.h from")
if(NOT EXISTS ${PROFD_BTF})
  message(FATAL_ERROR "${PROFD_BTF} does not exist. Build on a kernel with BTF, or name a copy with -DPROFD_BTF=FILE.")
endif()

set(PROFD_BPF_DIR ${PROJECT_BINARY_DIR}/bpf)
add_custom_command(OUTPUT ${PROFD_BPF_DIR}/vmlinux.h
  COMMAND ${PROFD_BPFTOOL} btf dump file ${PROFD_BTF} format c > ${PROFD_BPF_DIR}/vmlinux.h
  VERBATIM)
add_custom_target(profd_vmlinux DEPENDS ${PROFD_BPF_DIR}/vmlinux.h)

# profd_bpf(SOURCE): compiles NAME.bpf.c. Link profd_bpf_NAME to include <NAME.skel.h>, which defines struct NAME_bpf.
function(profd_bpf source)
  get_filename_component(name ${source} NAME_WE)
  set(object ${PROFD_BPF_DIR}/${name}.bpf.o)
  set(skeleton ${PROFD_BPF_DIR}/${name}.skel.h)
  set(flags -target bpf -mcpu=v3 -D__TARGET_ARCH_${PROFD_BPF_ARCH} -O2 -g -Wall -Wextra -Wno-unused-parameter
    -ffile-prefix-map=${PROJECT_SOURCE_DIR}=. -I${PROJECT_SOURCE_DIR}/include -isystem ${PROFD_BPF_DIR})
  # For the vmlinux.h of a 7.x kernel.
  list(APPEND flags -fms-extensions -Wno-microsoft-anon-tag -DBPF_NO_KFUNC_PROTOTYPES)
  if(PROFD_WERROR)
    list(APPEND flags -Werror)
  endif()
  # Linking drops the DWARF, which the loader has no use for.
  add_custom_command(OUTPUT ${skeleton}
    COMMAND ${PROFD_BPF_CLANG} ${flags} -MD -MF ${object}.d -MT ${skeleton} -c ${source} -o ${object}.full
    COMMAND ${PROFD_BPFTOOL} gen object ${object} ${object}.full
    COMMAND ${PROFD_BPFTOOL} gen skeleton ${object} name ${name}_bpf > ${skeleton}
    DEPENDS ${source} profd_vmlinux
    DEPFILE ${object}.d
    VERBATIM)
  add_custom_target(profd_skeleton_${name} DEPENDS ${skeleton})
  add_library(profd_bpf_${name} INTERFACE)
  add_dependencies(profd_bpf_${name} profd_skeleton_${name})
  target_include_directories(profd_bpf_${name} SYSTEM INTERFACE ${PROFD_BPF_DIR})
  target_link_libraries(profd_bpf_${name} INTERFACE PkgConfig::libbpf)
endfunction()
