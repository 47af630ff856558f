# shellcheck shell=bash
# Reaches other releases of Debian, and other architectures, through the mirror that this machine uses.

# mirror_of Debian|Debian-Security
mirror_of() {
  # shellcheck disable=SC2016
  env -u APT_CONFIG apt-get indextargets --format '$(REPO_URI)' "Label: $1" | sort -u | head -n 1
}

# use_suites FOLDER ARCHITECTURE SUITE...: from here on apt sees only these, and keeps its state in the folder.
use_suites() {
  local suite label
  [[ -n $(mirror_of Debian) ]] || apt-get update -qq
  mkdir -p "$1"/{lists,archives}/partial
  for suite in "${@:3}"; do
    label=Debian
    [[ $suite != *-security ]] || label=Debian-Security
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $(mirror_of "$label") $suite main"
  done > "$1/sources.list"
  touch "$1/status"
  cat > "$1/apt.conf" << END
APT { Architecture "$2"; Architectures { "$2"; }; Sandbox::User "root"; };
Dir { Cache "$1"; State { Lists "$1/lists"; Status "$1/status"; }; Etc { SourceList "$1/sources.list"; SourceParts "-"; }; };
END
  export APT_CONFIG=$1/apt.conf
  apt-get update -qq
}
