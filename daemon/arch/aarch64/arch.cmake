set(PROFD_BPF_ARCH arm64)
set(PROFD_DEB_ARCH arm64)

# A plain char is signed, so that text sorts and compares as it does on other CPUs.
add_compile_options(-fsigned-char -mbranch-protection=standard $<$<CXX_COMPILER_ID:GNU>:-Wno-psabi>)
