# shellcheck shell=bash disable=SC2034,SC2154
# What it takes to build for arm64, and to run the result in a guest, on a Debian machine with another CPU.
# Source packages.sh and archive.sh first.

arm64_root=/var/cache/profd-arm64 # Debian's arm64 packages: the compiler's sysroot, and the guest's /usr

# Sets arm64_options to those of CMake.
prepare_cross_build() {
  local libraries kernel
  install_packages "${build_packages[@]}" g++-aarch64-linux-gnu kmod qemu-user || return
  mapfile -t libraries < <(printf '%s\n' "${build_packages[@]}" | grep -- '-dev$')
  unpack_root "$arm64_root" arm64 libc6-dev "libstdc++-$(gcc -dumpversion)-dev" "${libraries[@]}" || return
  kernel=$(tests/guest/rig/fetch-kernel arm64-6.12) || return
  arm64_options=(--toolchain "$PWD/daemon/arch/aarch64/toolchain.cmake" -DCMAKE_SYSROOT="$arm64_root"
    -DPROFD_BTF="$kernel/headers/vmlinux")
}

prepare_arm64_tests() {
  prepare_cross_build && install_packages qemu-system-arm &&
    unpack_root "$arm64_root" arm64 "${arm64_test_packages[@]}" || return
  arm64_options+=(-C "$PWD/tests/guest/rig/arm64/workloads.cmake")
  # What the packages' scripts would have done.
  ln -sf ../lib/jvm/default-java/bin/java "$arm64_root/usr/bin/java"
  ln -sf mawk "$arm64_root/usr/bin/awk"
  # The guest has an /etc of its own.
  find "$arm64_root/usr/lib/jvm" -lname '/etc/java*' -printf '%l %p\n' | while read -r target link; do
    cp --remove-destination "$arm64_root$target" "$link"
  done
  python3 -m compileall -q -s "$arm64_root" -p / "$arm64_root/usr/lib/python$python"
}
