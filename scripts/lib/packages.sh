# shellcheck shell=bash disable=SC2034
# The packages that the project needs on each distribution, and how to install them. The tests need Debian.

# shellcheck source=/dev/null
distribution=$(source /etc/os-release && echo "$ID ${VERSION_ID:-}")
clang=19 python=3.13 php=8.4 ruby=3.3 test_extras=(binutils-gold gcc-12 virtiofsd) # the guests' kernels were built with gcc 12
toolchain=(bpftool clang libboost-dev libboost-url-dev llvm-dev)
case $distribution in
  'debian 12')
    clang=16 python=3.11 php=8.2 ruby=3.1 test_extras=()
    toolchain=(bpftool clang-16 libboost1.81-dev libboost-url1.81-dev llvm-22-dev)
    ;;
  'ubuntu 24.04') toolchain=(linux-tools-generic clang libboost1.83-dev libboost-url1.83-dev llvm-dev) ;;
esac

# LLVM is for its demangler alone, and the debug file names the C library's inner functions.
build_packages=(
  "${toolchain[@]}" ca-certificates cmake dpkg-dev file g++ make pkgconf libc6-dbg
  libbpf-dev libcap-dev libcli11-dev libcurl4-openssl-dev libdebuginfod-dev libdw-dev libelf-dev libexpected-dev
  libfmt-dev libiberty-dev liblzma-dev libncurses-dev libprotozero-dev libre2-dev libseccomp-dev libsystemd-dev
  libyaml-cpp-dev libzstd-dev libzydis-dev nlohmann-json3-dev zlib1g-dev
)
[[ $distribution != fedora* ]] || build_packages=(
  bpftool clang cmake gcc-c++ make pkgconf llvm-devel llvm-static
  binutils-devel boost-devel boost-static cli11-devel elfutils-debuginfod-client-devel elfutils-devel expected-devel
  fmt-devel json-devel libbpf-devel libcap-devel libcurl-devel libseccomp-devel libzstd-devel ncurses-devel
  protozero-devel re2-devel systemd-devel xz-devel yaml-cpp-devel zlib-devel zydis-devel
)

test_packages=(
  # Building and linting
  binutils clang-format-22 clang-tidy-22 jq libbenchmark-dev "libclang-rt-$clang-dev" libgmock-dev libgtest-dev
  librapidcheck-dev man-db mold ninja-build node-typescript pyflakes3 shellcheck zsh
  # Programs to profile
  default-jdk-headless dwz fuse3 golang-go libfuse3-dev lld "lld-$clang" musl-tools nodejs python3 redis-server redis-tools
  libjemalloc2 libmimalloc-dev libtcmalloc-minimal4
  "libpython$python" "php$php-cli" "php$php-fpm" postgresql "ruby$ruby" rustc xz-utils
  gunicorn php-twig python3-flask
  # Real consumers of what profd writes
  chromium chromium-driver curl debuginfod fonts-dejavu-core heaptrack libdevel-nytprof-perl linux-perf openssl perl
  prometheus rpm sqlite3 tmux
  # The guest
  busybox-static cpio kmod pahole procps qemu-system-x86 systemd
  "${test_extras[@]}"
)

# Unpacked for the arm64 guest, beside the libraries of the build.
arm64_test_packages=(
  libbenchmark-dev libc6-dbg libfuse3-dev libgmock-dev libgtest-dev librapidcheck-dev libstd-rust-dev musl-dev
  base-files bash binutils busybox-static coreutils curl dash diffutils dpkg e2fsprogs findutils grep gzip init-system-helpers kmod libc-bin
  man-db mawk mount procps sed systemd tar util-linux
  default-jre-headless nodejs python3 "libpython$python" "php$php-cli" redis-server "ruby$ruby"
)

# Tests start their own copies of these servers. Debian would also start them for good.
server_packages=(debuginfod nginx-light "php$php-fpm" postgresql prometheus redis-server)

is_installed() { [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$1" 2> /dev/null) == installed ]]; }

install_without_starting_services() (
  policy=/usr/sbin/policy-rc.d
  if [[ ! -e $policy ]]; then
    trap 'rm "$policy"' EXIT
    printf '#!/bin/sh\nexit 101\n' > "$policy"
    chmod +x "$policy"
  fi
  DEBIAN_FRONTEND=noninteractive apt-get install --yes --quiet --no-install-recommends "$@"
)

install_packages() {
  local package missing=()
  if [[ $distribution == fedora* ]]; then
    dnf install --assumeyes "$@"
    return
  fi
  if ! command -v apt-get > /dev/null; then
    echo "This script knows the packages of Debian, Ubuntu and Fedora, and this is $distribution. See docs/install.md." >&2
    return 1
  fi
  for package in "$@"; do is_installed "$package" || missing+=("$package"); done
  ((${#missing[@]} > 0)) || return 0
  apt-get update --quiet
  install_without_starting_services "${missing[@]}"
  for package in "${server_packages[@]}"; do
    if [[ " ${missing[*]} " == *" $package "* ]]; then systemctl disable "${package%-light}.service" 2> /dev/null || true; fi
  done
}
