find_library(IBERTY_LIBRARY iberty REQUIRED)
find_path(IBERTY_INCLUDE_DIR demangle.h PATH_SUFFIXES libiberty REQUIRED)
# Only LLVM's demangler is linked in, which needs no other part of it. The newest knows the most manglings.
file(GLOB llvm_folders ${CMAKE_SYSROOT}/usr/lib/llvm-*)
list(SORT llvm_folders COMPARE NATURAL ORDER DESCENDING)
find_library(LLVM_DEMANGLE_LIBRARY libLLVMDemangle.a HINTS ${llvm_folders} PATH_SUFFIXES lib REQUIRED)
find_path(LLVM_INCLUDE_DIR llvm/Demangle/Demangle.h HINTS ${llvm_folders} PATH_SUFFIXES include REQUIRED)
profd_library(elf profd_base PkgConfig::libdw PkgConfig::libelf PkgConfig::liblzma ${IBERTY_LIBRARY} ${PROFD_DECODER}
              ${LLVM_DEMANGLE_LIBRARY})
target_include_directories(profd_elf SYSTEM PRIVATE ${LLVM_INCLUDE_DIR} ${IBERTY_INCLUDE_DIR})
