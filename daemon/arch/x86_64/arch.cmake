set(PROFD_BPF_ARCH x86)
set(PROFD_DEB_ARCH amd64)

find_package(zydis REQUIRED)
set(PROFD_DECODER Zydis::Zydis)
# It has no archive, so a portable package has a copy of its own.
set(PROFD_BUNDLED_LIBRARY Zydis::Zydis)
list(APPEND PROFD_HELD_PACKAGES libzydis-dev)
