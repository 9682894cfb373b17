# shellcheck shell=bash
# Sourced by the other scripts. It moves to the top of the checkout.
set -euo pipefail
shopt -s inherit_errexit
cd "$(dirname "${BASH_SOURCE[0]}")/.."

build=$PWD/build
# shellcheck disable=SC2034 # for the scripts that download
cache=${XDG_CACHE_HOME:-$HOME/.cache}/heaptap
jobs=${HEAPTAP_JOBS:-$(nproc)}
PATH=$PATH:/usr/sbin:/sbin # bpftool and modprobe

die() {
    echo "$0: $*" >&2
    exit 1
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    else
        command -v sudo >/dev/null || die "'$1' needs root, and there is no sudo. Run this as root."
        sudo "$@"
    fi
}

# eventually WHAT COMMAND... repeats the command until it succeeds, for as long as an emulated guest may need.
eventually() {
    local deadline=$((SECONDS + 400))
    until "${@:2}" >/dev/null; do
        ((SECONDS < deadline)) || die "gave up waiting for $1. $(cat /run/*.log 2>/dev/null)"
        sleep 2
    done
}

# packages_of LIST... prints the packages of scripts/packages/LIST.txt.
packages_of() {
    local list
    for list; do grep -v -e '^#' -e '^$' "scripts/packages/$list.txt"; done | sort -u
}

# need_packages LIST... installs whatever is missing of scripts/packages/LIST.txt.
need_packages() {
    local names
    mapfile -t names < <(packages_of "$@")
    need_package "${names[@]}"
}

# need_package NAME...
need_package() {
    local missing
    command -v dpkg-query >/dev/null || die "this is not Debian. See scripts/packages/ for what to install."
    mapfile -t missing < <(
        printf '%s\n' "$@" | grep -vxFf <(dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p')
    )
    if ((${#missing[@]})); then as_root scripts/install-packages "${missing[@]}"; fi
}

# configure FOLDER [OPTION...]. A folder that exists keeps its generator.
configure() {
    local folder=$1
    shift
    [[ -e $folder/CMakeCache.txt ]] || set -- -G Ninja "$@"
    cmake -S . -B "$folder" --log-level=WARNING "$@"
}

# build_with_tests [TARGET...]
build_with_tests() {
    need_packages build test
    mkdir -p "$build"
    ( # Stages of CI that run side by side each come here first.
        flock 9
        configure "$build" -DHEAPTAP_TESTS=ON -DHEAPTAP_WERROR=ON
        cmake --build "$build" --parallel "$jobs" --target "${@:-all}"
    ) 9>"$build/lock"
}

# test_on_host [CTEST_OPTION...]. Most tests spend much of their time waiting, so three fill two cores.
test_on_host() {
    as_root ctest --test-dir "$build" --parallel 3 --output-on-failure --no-tests=error "$@"
}

# unpack_package FOLDER NAME [APT_OPTION...] unpacks a Debian package without installing it.
unpack_package() {
    local folder=$1 name=$2 download
    shift 2
    download=$(mktemp -d)
    (cd "$download" && apt-get -qq -o APT::Sandbox::User="$(id -un)" -o Acquire::Retries=3 "$@" download "$name")
    mkdir -p "$folder"
    dpkg-deb -x "$download"/*.deb "$folder"
    rm -r "$download"
}

# dependency_of NAME PATTERN [APT_OPTION...] prints the package that a metapackage stands for today.
dependency_of() {
    local name=$1 pattern=$2
    shift 2
    apt-cache "$@" depends "$name" | sed -n "s/^ *Depends: \($pattern\)$/\1/p" | grep -m 1 . ||
        die "apt knows no $name. Run 'apt-get update'."
}
