# shellcheck shell=bash
# Sourced after common.sh by scripts that run several stages, each even if another has failed.
: "${logs:?must name a folder for the logs and results of the stages}"
mkdir -p "$logs"

# stage NAME COMMAND... keeps the command's output in NAME.log, and its verdict and times in NAME.result.
stage() {
    local name=$1 verdict=passed TIMEFORMAT='%0R %0U %0S'
    shift
    rm -f "$logs/$name.result"
    { time "$@" 2>&1 | tee "$logs/$name.log" | sed -u "s/^/$name: /"; } 2>"$logs/$name.time" || verdict=FAILED
    echo "$verdict $(<"$logs/$name.time")" >"$logs/$name.result"
}

has_passed() { grep -qs '^passed' "$logs/$1.result"; }

# Prints how many tests passed and failed, by the summaries of ctest and of tests/vm/run in a log.
count_tests() {
    awk '/^[0-9]+% tests passed, [0-9]+ tests failed out of [0-9]+$/ { failed += $4; passed += $9 - $4 }
         /^[0-9]+ passed, [0-9]+ failed$/ { passed += $1; failed += $3 }
         END { print passed + 0, failed + 0 }' "$1"
}

# sum_up_stages NAME... repeats what failed and prints one table. It fails unless every stage has passed.
sum_up_stages() {
    local name verdict wall user system good bad passed=0 failed=0 status=0 row='%-20s %-8s %7s %7s %7s %7s\n' table
    # shellcheck disable=SC2059 # the format is ours
    table=$(printf "$row" STAGE RESULT 'WALL s' 'CPU s' PASSED FAILED)
    for name; do
        verdict='not run' wall='' user='' system='' good='' bad=''
        if [[ -f $logs/$name.result ]]; then
            read -r verdict wall user system <"$logs/$name.result"
            read -r good bad < <(count_tests "$logs/$name.log")
        fi
        if [[ $verdict == FAILED ]]; then
            # A stage that fails with no failing test, as lint or a broken build does, still counts.
            ((bad > 0)) || bad=1
            grep -aE -A 4 ': (Failure|error:)|C\+\+ exception|\[  FAILED  \].* ms\)$|\*\*\*|the guest |: failed:|SUMMARY: ' \
                "$logs/$name.log" | cut -c 1-200 | sed -n 1,50p || true
        fi
        [[ $verdict == passed ]] || status=1
        passed=$((passed + good)) failed=$((failed + bad))
        # shellcheck disable=SC2059
        table+=$'\n'$(printf "$row" "$name" "$verdict" "$wall" "${user:+$((user + system))}" "$good" "$bad")
    done
    printf '%s\n%d passed, %d failed\n' "$table" "$passed" "$failed"
    return "$status"
}
