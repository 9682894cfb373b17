# shellcheck shell=bash
# Sourced by the checks of the portable program and its packages. It moves to the top of the checkout.
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../scripts/common.sh"
# shellcheck source=scripts/debian.sh
source scripts/debian.sh

# shellcheck disable=SC2034 # for the checks
portable=$build/portable/$(uname -m)
work=$(mktemp -d -p /var/tmp)
chmod 755 "$work"
trap 'as_root rm -rf --one-file-system "$work"' EXIT

leaking_source=tests/programs/daemon/service.c

# build_leak FILE COMPILER... builds a service that leaks 3 MB a second, once it has read $leak_request.
build_leak() { "${@:2}" -O2 -g -fno-builtin -DLEAK=remember_session -o "$1" "$leaking_source"; }
leak_request='drip 6000 300000'

# expect_leak WHERE REPORT fails unless the report of `explain` names that leak and its line.
expect_leak() {
    local line
    line=$(grep -n 'void LEAK' "$leaking_source")
    [[ $2 == *' is growing: '*remember_session*"service.c:${line%%:*}"* ]] || die "$1: explain missed the leak: $2"
    echo "$1: explain names the leak"
}

# in_tree TREE COMMAND... runs the command with that root, from which the checkout is out of reach. The mounts are in a
# namespace of their own, and end with the command.
in_tree() {
    as_root mkdir -p "$1"/{proc,sys,dev}
    # shellcheck disable=SC2016 # for the inner shell
    as_root unshare --mount --propagation private sh -ec '
        mount -t proc proc "$0/proc"
        mount --rbind /sys "$0/sys"
        mount --rbind /dev "$0/dev"
        exec env -i PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive chroot "$0" "$@"' "$@"
}

# explain_leak WHERE ROOT PROGRAM HEAPTAP... starts the program, which is in ROOT, and has it explained.
explain_leak() {
    local name=leak-$RANDOM$RANDOM report
    as_root chroot "$2" "$3" --name "$name" <<<"$leak_request" 2>/dev/null &
    until pgrep -x "$name" >"$work/pid"; do kill -0 $! && sleep 0.1; done
    report=$("${@:4}" explain "$(<"$work/pid")" -d 8s 2>&1) || true
    as_root kill "$(<"$work/pid")"
    wait $! 2>/dev/null || true
    expect_leak "$1" "$report"
}
