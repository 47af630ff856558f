# shellcheck shell=bash disable=SC2034
# What the benchmarks of cost and stress share: a daemon that sees one cgroup of their own, and ways to measure it.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
build=${PROFD_BUILD:-$root/build}
workloads=$build/tests/workloads/bin
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
if [[ $EUID != 0 || ! -x $workloads/busy ]]; then
  echo "$0 needs root, and a build with -DPROFD_TESTS=ON in $build (or in \$PROFD_BUILD)" >&2
  exit 2
fi

work=$(mktemp -d)
scope=/profd-bench-$$
cgroup=$(findmnt --types cgroup2 --output TARGET --noheadings --first-only)$scope
mkdir -p "$cgroup"/{load,tool}

# end_all load|tool
end_all() {
  echo 1 > "$cgroup/$1/cgroup.kill"
  while grep -q 'populated 1' "$cgroup/$1/cgroup.events"; do sleep 0.05; done
}

remove_rig() {
  end_all load && end_all tool
  rmdir "$cgroup"/{load,tool} "$cgroup"
  rm -rf "$work"
}
trap remove_rig EXIT

# become load|tool COMMAND...: replaces the calling shell, so use it with & or in a subshell.
become() {
  echo "$BASHPID" > "$cgroup/$1/cgroup.procs"
  exec "${@:2}"
}
run() { (become "$@"); }
# As run, but in the background. Sets `started` to the pid.
start() {
  become "$@" &
  started=$!
  disown
}

profctl() { "$build/bin/profctl" --socket "$work/socket" "$@"; }
status_of() { profctl status --json | jq -r "$1"; }

# start_daemon [YAML]: every default is kept but the scope and the places. Sets `daemon`.
start_daemon() {
  rm -rf "$work/state"
  printf '%s\n' "socket: $work/socket" "state_dir: $work/state" "scope: {cgroups: [${watched_cgroups-$scope/load}]}" \
    "http: {listen: 'off'}" "${1:-}" > "$work/profd.yaml"
  start tool "$build/bin/profd" --config "$work/profd.yaml" 2> "$work/log"
  daemon=$started
  until grep -q 'is ready' "$work/log"; do
    kill -0 "$daemon" || { cat "$work/log" >&2 && exit 1; }
    sleep 0.01
  done
}

# By the kernel's count, for the tool with all its helper processes.
tool_cpu_us() { awk '$1 == "usage_usec" { print $2 }' "$cgroup/tool/cpu.stat"; }

# tool_memory_mib Rss|Pss: that of every process, without the ring's two mappings, plus every BPF map.
tool_memory_mib() {
  local pid
  while read -r pid; do
    awk -v field="$1:" '/^[0-9a-f]+-/ { is_map = /bpf-map/ } $1 == field && !is_map { print $2 * 1024 }' "/proc/$pid/smaps"
    awk '$1 == "map_id:" { id = $2 } $1 == "memlock:" { size = $2 } FNR == 1 { is_map = 0 } $1 == "map_type:" { is_map = 1 }
      is_map && $1 == "map_id:" && !seen[id]++ { print size }' "/proc/$pid/fdinfo/"*
  done 2> /dev/null < "$cgroup/tool/cgroup.procs" | awk '{ sum += $1 } END { printf "%.1f\n", sum / 1048576 }'
}

now_us() { echo "${EPOCHREALTIME/./}"; }
value_of() { awk -v name="$1" '$1 == name { print $2 }'; }
calculate() { awk "BEGIN { printf \"%.${2:-2}f\\n\", ($1) }"; }
median() { sort -g | awk '{ values[NR] = $1 } END { print values[int((NR + 1) / 2)] }'; }

# Real programs that work, wait and start others, until they are ended.
start_mixed_work() {
  start load python3 -c '
import json, re, time
while True:
    for _ in range(20): json.loads(re.sub("1", "2", json.dumps([{"n": n} for n in range(2000)])))
    time.sleep(0.01)'
  start load sh -c 'while :; do tar -c /usr/include 2> /dev/null | xz -1 > /dev/null; done'
}
