# shellcheck shell=bash
# Sourced by the checks that run heaptap's image under podman. They watch every process, so they run only in a guest.
# shellcheck source=tests/portable/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

grep -qw heaptap.guest /proc/cmdline || die "this runs only in a guest. Use scripts/test-matrix."
[[ -e $portable/image.tar ]] || die "there is no image. Run scripts/image."

export CONTAINERS_CONF=$work/containers.conf
cat >"$CONTAINERS_CONF" <<'END'
[containers]
netns = "host"
default_ulimits = ["memlock=65536:65536"]
[engine]
cgroup_manager = "cgroupfs"
events_logger = "none"
END
export STORAGE_DRIVER=overlay
podman load --quiet --input "$portable/image.tar" >/dev/null

manifest=packaging/kubernetes/daemonset.yaml
read -ra capabilities < <(sed -n 's/^ *add: \[\(.*\)\]/\1/p' "$manifest" | tr -d ,)

# as_in_pod [PODMAN_OPTION...] heaptap ARGUMENT... runs the image with the rights that the DaemonSet asks for.
as_in_pod() {
    podman run --rm --pid host --cgroupns private --read-only --read-only-tmpfs=false --tmpfs /run --cap-drop all \
        "${capabilities[@]/#/--cap-add=}" "$@"
}

# import_service NAME COMPILER LIBRARY... makes an image that holds a leaking /service, which only its user can read.
import_service() {
    local root=$work/$1
    mkdir "$root"
    build_leak "$root/service" "$2"
    chown 1000 "$root/service"
    chmod 700 "$root/service"
    cp --parents --dereference "${@:3}" "$root"
    tar -c -C "$root" . | podman import --quiet - "$1" >/dev/null
}

# start_service NAME IMAGE [PODMAN_OPTION...]
start_service() {
    podman run --name "$1" --interactive --user 1000 "${@:3}" "$2" /service --name "$1" <<<'drip 20000 30000' &
    eventually "the start of $1" pgrep -x "$1"
}

import_service on-glibc gcc /lib64/ld-linux-x86-64.so.2 /lib/x86_64-linux-gnu/libc.so.6
