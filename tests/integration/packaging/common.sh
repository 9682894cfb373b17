# shellcheck shell=bash
# Sourced by the checks, whose argument is the build folder. It moves to the top of the checkout.
folder=$(realpath -e "${1:?give the build folder}") || exit
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../../scripts/common.sh"
build=$folder
PATH=$build:$PATH

work=$(mktemp -d)
trap 'jobs -p | xargs -r kill 2>/dev/null || true; rm -rf "$work"' EXIT

# expect_all WHERE WANTED FOUND fails unless WANTED has words, and FOUND has every one of them.
expect_all() {
    local missing
    [[ $2 == *[![:space:]]* ]] || die "nothing to look for in $1"
    missing=$(comm -23 <(tr -s '[:space:]' '\n' <<<"$2" | grep . | sort -u) <(tr -s '[:space:]' '\n' <<<"$3" | sort -u))
    [[ -z $missing ]] || die "missing from $1: ${missing//$'\n'/ }"
}

# start_service runs a leaking service as another user, from a private file that is then deleted. It sets service to its pid.
start_service() {
    local answer
    chmod 755 "$work"
    install -d -o nobody -m 700 "$work/private"
    install -o nobody -m 700 "$build/tests/programs/daemon_service" "$work/private/service"
    mkfifo "$work/answers"
    setpriv --reuid nobody --regid nogroup --clear-groups "$work/private/service" \
        <<<$'where\ndrip 600 300000' >"$work/answers" &
    # shellcheck disable=SC2034 # for the caller
    service=$!
    exec {answer}<"$work/answers"
    read -r -u "$answer"
    rm "$work/private/service"
}
