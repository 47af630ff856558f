# shellcheck shell=bash
# Reaches other releases of Debian, and other architectures, through the mirror that this machine uses.

# mirror_of Debian|Debian-Security
mirror_of() {
  # shellcheck disable=SC2016
  env -u APT_CONFIG apt-get indextargets --format '$(REPO_URI)' "Label: $1" | sort -u | head -n 1
}

# use_suites FOLDER ARCHITECTURE SUITE...: from here on apt sees only these, and keeps its state in the folder.
use_suites() {
  local suite label mirror
  [[ -n $(mirror_of Debian) ]] || apt-get update -qq
  mkdir -p "$1"/{lists,archives}/partial
  for suite in "${@:3}"; do
    label=Debian
    [[ $suite != *-security ]] || label=Debian-Security
    mirror=$(mirror_of "$label")
    [[ -z $mirror ]] || echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
  done > "$1/sources.list"
  touch "$1/status"
  cat > "$1/apt.conf" << END
APT { Architecture "$2"; Architectures { "$2"; }; Sandbox::User "root"; };
Dir { Cache "$1"; State { Lists "$1/lists"; Status "$1/status"; }; Etc { SourceList "$1/sources.list"; SourceParts "-"; }; };
END
  export APT_CONFIG=$1/apt.conf
  apt-get update -qq
}

# unpack_root FOLDER ARCHITECTURE PACKAGE...: adds these packages of this release of Debian, and what they need, to a
# root file system for another CPU. None of their scripts runs, so it takes no emulator.
unpack_root() (
  local root=$1 database=$1/var/lib/dpkg release package name
  shopt -s nullglob
  mkdir -p "$root"/usr/{bin,sbin,lib} "$database"/{info,updates}
  exec 9> "$root/lock"
  flock 9
  touch "$root/wanted" "$database/status"
  printf '%s\n' "${@:3}" | grep -qvxFf "$root/wanted" || exit 0
  # shellcheck source=/dev/null
  release=$(source /etc/os-release && echo "$VERSION_CODENAME")
  use_suites "$root/apt" "$2" "$release" "$release-security"
  apt-get install -qq --yes --download-only --no-install-recommends -o Dir::State::Status="$database/status" "${@:3}"
  ln -sfn usr/{bin,sbin,lib} "$root"
  echo 1 > "$database/info/format"
  for package in "$root"/apt/archives/*.deb; do
    dpkg-deb --control "$package" "$root/apt/control"
    name=$(sed -n 's/^Package: //p' "$root/apt/control/control")
    if grep -qx 'Multi-Arch: same' "$root/apt/control/control"; then name+=:$2; fi
    # dpkg's own records tell which package has a library, and what is there already.
    dpkg-deb --fsys-tarfile "$package" | tar --extract --verbose --keep-directory-symlink --directory "$root" |
      sed -nE "s|^\./(usr/)?(lib/.*\.so.*[^/])$|$root/usr/\2|p" > "$database/info/$name.list"
    sed '1a Status: install ok installed' "$root/apt/control/control" | cat - <(echo) >> "$database/status"
    find "$root/apt/control" -name shlibs -o -name symbols | while read -r file; do
      mv "$file" "$database/info/$name.${file##*/}"
    done
    rm -r "$root/apt/control"
  done
  rm -r "$root/apt"
  # An absolute link would lead a linker to this machine's own library.
  find "$root/usr/lib" -lname '/*' -name '*.so*' -printf '%l %p\n' | while read -r target link; do
    ln -sfnr "$root$target" "$link"
  done
  printf '%s\n' "${@:3}" >> "$root/wanted"
)
