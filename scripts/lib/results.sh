# shellcheck shell=bash disable=SC2154
# Keeps count of GoogleTest's results in the folder $results, one line a test.

note_failure() { echo "FAILED $1" >> "$results/all"; }

# run_test_program NAME COMMAND...: shows the output only if it fails.
run_test_program() {
  local name=$1 log status=0 started=$SECONDS
  log=$(mktemp "$results/log-XXXXXX")
  "${@:2}" < /dev/null > "$log" 2>&1 || status=$?
  sed -nE "s#^\[ +(OK|FAILED|SKIPPED) +\] (.*) \([0-9]+ ms\)\$#\1 $name: \2#p" "$log" > "$log.tests"
  cat "$log.tests" >> "$results/all"
  if ((status != 0)); then
    grep -avE '^\[( RUN      |       OK )\]' "$log"
    grep -a -m 5 -A 4 ': Failure$' "$log" | cut -c 1-300 >> "$results/reasons"
    # A crash or a sanitizer's report leaves no FAILED line.
    grep -q ^FAILED "$log.tests" ||
      note_failure "$name: exit status $status after $(grep -a '^\[ RUN ' "$log" | tail -n 1 | cut -c 14-)"
  else
    grep -a -A 1 ': Skipped$' "$log"
  fi
  printf '%-44s %3d passed in %3d s\n' "$name" "$(grep -c ^OK "$log.tests")" $((SECONDS - started))
}

count() { grep -c "^$1 " "$results/all" || true; }

# Repeats why tests failed, for whoever sees only the end of the output.
summarise() {
  touch "$results"/{all,reasons}
  cat "$results/reasons"
  grep -v '^OK ' "$results/all" || true
  echo "$(count OK) passed, $(count FAILED) failed, $(count SKIPPED) skipped"
  [[ $(count FAILED) == 0 ]]
}
