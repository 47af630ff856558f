# shellcheck shell=bash disable=SC2154
# The tools whose costs are compared. Each is limited to the processes of the load.

hash perf bpftrace offcputime 2> /dev/null || { echo "run bench/install-peers" >&2 && exit 2; }

# attach TOOL: starts the tool on what is in the load's cgroup, and returns when it is at work.
attach() {
  local pids
  pids=$(paste -sd, "$cgroup/load/cgroup.procs")
  case $1 in
    none) return ;;
    profd) start_daemon && return ;;
    profd-machine) watched_cgroups='' start_daemon && return ;;
    empty) start tool "$build/bench/bin/empty_hooks" > /dev/null && return ;;
    offcputime) start tool offcputime -p "${pids%%,*}" > /dev/null 2>&1 ;;
    bpftrace) start tool bpftrace -e "profile:hz:49 /pid == ${pids%%,*}/ { @[kstack, ustack] = count(); }" > /dev/null 2>&1 ;;
    perf-fp) start tool perf record -q -F 49 -g -p "$pids" -o "$work/perf.data" ;;
    perf-dwarf) start tool perf record -q -F 49 --call-graph dwarf -p "$pids" -o "$work/perf.data" ;;
    *) echo "no such tool: $1" >&2 && exit 2 ;;
  esac
  sleep 0.7
}

# under TOOL COMMAND...: runs the command as a part of the load, once the tool is at work. A first run does not count:
# in it the tool reads the program's symbols, and the machine recovers from having been idle.
under() {
  local target
  rm -f "$work/go" && mkfifo "$work/go"
  # shellcheck disable=SC2016
  become load sh -c 'read -r _ < "$0"; "$@" > /dev/null 2>&1; exec "$@"' "$work/go" "${@:2}" &
  target=$!
  exec 5> "$work/go" # which waits until it has joined the cgroup
  attach "$1" 5>&-
  echo >&5
  exec 5>&-
  wait "$target"
  end_all tool
}
