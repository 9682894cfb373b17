# shellcheck shell=bash
# Sourced after common.sh. Fetches packages of any Debian suite and CPU from the mirror that apt uses, without
# installing them and without root.

# debian_name_of CPU, for a CPU as `uname -m` prints it.
debian_name_of() {
    case $1 in
    x86_64) echo amd64 ;;
    aarch64) echo arm64 ;;
    *) die "heaptap is not built for '$1'. Choose x86_64 or aarch64." ;;
    esac
}

# use_suite SUITE CPU sets $apt to the options with which apt sees only that suite, and nothing as installed. Its lists
# are in $apt_folder, which the caller has made and removes.
use_suite() {
    local suite=$1 mirror architecture
    architecture=$(debian_name_of "$2")
    # shellcheck disable=SC2016 # apt expands it
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
    [[ $mirror ]] || die "apt knows no Debian mirror. Run 'apt-get update'."
    mkdir -p "${apt_folder:?}"/{lists/partial,archives/partial,none}
    for type in deb ${with_sources:+deb-src}; do
        echo "$type [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
    done >"$apt_folder/sources.list"
    apt=(-o Dir::Etc::SourceList="$apt_folder/sources.list" -o Dir::Etc::SourceParts="$apt_folder/none"
        -o Dir::Etc::Parts="$apt_folder/none" -o Dir::State::Lists="$apt_folder/lists" -o Dir::State::Status=/dev/null
        -o Dir::Cache="$apt_folder" -o APT::Architecture="$architecture" -o APT::Architectures="$architecture"
        -o Acquire::Languages=none -o Acquire::Retries=3 -o APT::Sandbox::User="$(id -un)" -o Debug::NoLocking=true
        -o DPkg::Post-Invoke= -o APT::Update::Post-Invoke=)
    apt-get -qq "${apt[@]}" --error-on=any update >&2
}

# unpack_tree FOLDER PACKAGE... unpacks packages of that suite with all that they depend on, and with /usr merged. It
# lists each in FOLDER/packages.txt, with the name and version of its source.
unpack_tree() {
    local tree=$1 folder package link
    shift
    apt-get -qq "${apt[@]}" install --download-only --no-install-recommends "$@" >&2
    for folder in bin sbin lib lib64; do mkdir -p "$tree/usr/$folder" && ln -sfT "usr/$folder" "$tree/$folder"; done
    for package in "$apt_folder"/archives/*.deb; do
        dpkg-deb --fsys-tarfile "$package" | tar -x -C "$tree" --keep-directory-symlink --no-same-owner
        # shellcheck disable=SC2016 # dpkg expands it
        dpkg-deb --show --showformat '${Package} ${source:Package} ${source:Version}\n' "$package"
    done >"$tree/packages.txt"
    # Or a linker would follow them to the host's files.
    find "$tree/usr/lib" "$tree/usr/lib64" -type l -lname '/*' | while read -r link; do
        ln -sfrT "$tree$(readlink "$link")" "$link"
    done
}

# cached NAME COMMAND... prints a folder of the cache. Unless it exists, the command first fills it, and gets it as its
# last argument. Remove the folder to get later packages.
cached() {
    local folder=${cache:?}/$1
    shift
    mkdir -p "${folder%/*}"
    (
        flock 9
        [[ ! -d $folder ]] || exit 0
        apt_folder=$(mktemp -d)
        trap 'rm -rf "$apt_folder" "$folder.new"' EXIT
        rm -rf "$folder.new"
        mkdir "$folder.new"
        "$@" "$folder.new" >&2
        mv "$folder.new" "$folder"
    ) 9>"$folder.lock"
    echo "$folder"
}

# checksum_of TEXT... is for the name of a cached folder that depends on the text.
checksum_of() { cksum <<<"$*" | cut -d ' ' -f 1; }

# debian_tree SUITE CPU PACKAGE... prints a cached folder that holds those packages.
debian_tree() { cached "trees/$1-$2-$(checksum_of "$@")" fill_tree "$@"; }

fill_tree() {
    use_suite "$1" "$2"
    unpack_tree "${*: -1}" "${@:3:$#-3}"
}

# configure_portable CPU [OPTION...] prepares build/portable/CPU.
configure_portable() {
    local cpu=$1 sysroot
    shift
    debian_name_of "$cpu" >/dev/null
    need_packages build portable
    [[ $cpu == "$(uname -m)" ]] || need_package "g++-${cpu/_/-}-linux-gnu"
    sysroot=$(scripts/sysroot "$cpu")
    # CMake remembers where it has found each library.
    grep -qsF "$sysroot" "${build:?}/portable/$cpu/CMakeCache.txt" || rm -rf "$build/portable/$cpu"
    configure "$build/portable/$cpu" --toolchain "$PWD/cmake/Toolchain.cmake" --no-warn-unused-cli -DHEAPTAP_CPU="$cpu" \
        -DCMAKE_SYSROOT="$sysroot" -DHEAPTAP_STATIC=ON "$@"
}

# build_arm64_tests TARGET...
build_arm64_tests() {
    configure_portable aarch64 -DHEAPTAP_TESTS=ON -DHEAPTAP_WERROR=ON &&
        cmake --build "$build/portable/aarch64" --parallel "${jobs:?}" --target "$@"
}
