# shellcheck shell=bash
# Sourced after common.sh by scripts that run several stages, each even if another has failed.
logs=$(mktemp -d)
trap 'rm -r "$logs"' EXIT

# stage NAME COMMAND... keeps the command's output, and its verdict with the time that it took.
stage() {
    local name=$1 verdict=passed TIMEFORMAT='in %0R s, with %0U s of user and %0S s of system time'
    shift
    { time "$@" 2>&1 | tee "$logs/$name.log" | sed -u "s/^/$name: /"; } 2>"$logs/$name.time" || verdict=FAILED
    echo "== $name $verdict $(<"$logs/$name.time")" >>"$logs/verdicts"
}

# Repeats what failed, gives each stage's wall and CPU time, adds up the tests, and fails if a stage did.
sum_up_stages() {
    local failed_stages
    failed_stages=$(grep -c ' FAILED ' "$logs/verdicts" || true)
    if ((failed_stages > 0)); then
        cat "$logs"/*.log |
            grep -aE -A 4 ': (Failure|error:)|C\+\+ exception|\[  FAILED  \].* ms\)$|\*\*\*|the guest |: failed:' |
            cut -c 1-200 | sed -n 1,70p || true
    fi
    cat "$logs/verdicts"

    # A stage that fails with no failing test, as lint or a broken build does, still counts.
    awk -v stages="$failed_stages" '
        /^[0-9]+% tests passed, [0-9]+ tests failed out of [0-9]+$/ { failed += $4; passed += $9 - $4 }
        /^[0-9]+ passed, [0-9]+ failed$/ { passed += $1; failed += $3 }
        END { printf "%d passed, %d failed\n", passed, (failed > stages ? failed : stages) }' "$logs"/*.log
    ((failed_stages == 0))
}
