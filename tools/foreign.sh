# shellcheck shell=bash
# Packages of any architecture, unpacked under build/cache. The system's own apt state is not touched.

cache=$PWD/build/cache

debian_architecture() {
    case $1 in
    x86_64) echo amd64 ;;
    aarch64) echo arm64 ;;
    *) die "the architecture must be x86_64 or aarch64, not $1" ;;
    esac
}

# foreign_apt ARCHITECTURE PROGRAM ARGUMENT...: apt-get or apt-cache, with that architecture's lists.
foreign_apt() {
    local architecture state program=$2
    architecture=$(debian_architecture "$1")
    state=$cache/apt-$architecture
    shift 2
    local options=(-o "APT::Architecture=$architecture" -o "APT::Architectures::=$architecture"
        -o "Dir::State::Lists=$state/lists" -o "Dir::State::status=$state/status"
        -o "Dir::Cache=$state/cache" -o APT::Sandbox::User=root -o Acquire::Retries=3)
    if [ ! -f "$state/status" ] || [ -n "$(find "$state/status" -mmin +720)" ]; then
        mkdir -p "$state/lists/partial" "$state/cache/archives/partial"
        touch -d @0 "$state/status"
        # A third party's source may lack this architecture; what matters shows at the download.
        apt-get "${options[@]}" -qq update >&2 || say "some package lists could not be read"
        touch "$state/status"
    fi
    "$program" "${options[@]}" "$@"
}

# unpack_packages ARCHITECTURE DIR PACKAGE...: makes DIR hold their files, unless it does already.
unpack_packages() {
    local architecture=$1 folder=$2 package
    shift 2
    [ "$(cat "$folder/.packages" 2>/dev/null)" = "$*" ] && return
    say "downloading for $architecture: $*"
    rm -rf "$folder"
    mkdir -p "$folder/.downloads"
    (cd "$folder/.downloads" && foreign_apt "$architecture" apt-get -qq download "$@" >&2) ||
        die "this system's package sources lack those packages for $architecture; Debian 12's have them"
    for package in "$folder"/.downloads/*.deb; do
        dpkg --fsys-tarfile "$package" | tar -x -C "$folder" "${unpack_only[@]}"
        dpkg-deb --show "$package" >>"$folder/.versions"
    done
    rm -r "$folder/.downloads"
    echo "$*" >"$folder/.packages"
}

# Options for tar, which a caller may set to take only some files.
unpack_only=()
