# shellcheck shell=bash
# What ./dev and the scripts behind it share. They all run from the project's root.

say() {
    printf 'dev: %s\n' "$*" >&2
}

die() {
    say "$@"
    exit 1
}

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        die "this needs root, and sudo is not installed. As root, run: $*"
    fi
}

is_installed() {
    [ "$(dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null | head -n 1)" = installed ]
}

# A line of a list is a package, or "a|b" for the first that this release has. With "@PROGRAM" in
# front, it is needed only where that program is missing.
missing_packages() {
    local line choice
    while read -r line; do
        if [[ $line == @* ]]; then
            command -v "$(cut -c2- <<<"${line%% *}")" >/dev/null && continue
            line=${line#* }
        fi
        for choice in ${line//|/ }; do
            is_installed "$choice" && continue 2
        done
        echo "$line"
    done < <(cd tools/packages && sed -e 's/ *#.*//' -e '/^$/d' "$@")
}

first_available() {
    local choice
    for choice in ${1//|/ }; do
        if apt-get install --simulate --no-install-recommends "$choice" >/dev/null 2>&1; then
            echo "$choice"
            return
        fi
    done
    say "this release has no package $1; going on without it"
}

# Installs what is missing of the named lists in tools/packages.
install_packages() {
    local missing line packages=()
    if ! command -v apt-get >/dev/null; then
        say "this is not Debian or Ubuntu. If a step fails, install your system's equivalents of:"
        say "$(cd tools/packages && sed -e 's/ *#.*//' -e 's/^@[^ ]* //' -e 's/|.*//' "$@" | xargs)"
        return
    fi
    missing=$(missing_packages "$@")
    [ -n "$missing" ] || return 0
    say "installing missing packages: $(xargs <<<"$missing")"
    as_root apt-get update -qq >&2
    for line in $missing; do
        [[ $line == *'|'* ]] && line=$(first_available "$line")
        [ -z "$line" ] || packages+=("$line")
    done
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${packages[@]}" >&2 </dev/null
}

# configure DIR OPTION...: sets a build folder up, again whenever files were added or removed.
configure() {
    local folder=$1 state again=()
    shift
    state=$(echo "$@" && cksum meson.build &&
        find src tests -type f ! -name '*.py*' ! -path 'tests/fixtures/*' | sort)
    if [ -f "$folder/build.ninja" ]; then
        [ "$state" = "$(cat "$folder/dev-state" 2>/dev/null)" ] && return
        again=(--reconfigure)
    fi
    mkdir -p "$folder"
    meson setup "${again[@]}" "$folder" -Dwerror=true "$@" >"$folder/dev-setup.log" 2>&1 ||
        { cat "$folder/dev-setup.log" >&2 && die "could not set up $folder"; }
    echo "$state" >"$folder/dev-state"
}

# compile DIR [TARGET...]: shows a progress line on a terminal, and otherwise only faults.
compile() {
    if [ -t 2 ]; then
        ninja -C "$@" >&2
    else
        ninja -C "$@" | { grep -vE '^(\[[0-9]+/[0-9]+\]|ninja: (Entering|no work)|ccache )' || true; } >&2
    fi
}

configure_optimised() {
    configure build -Dtests="$(pkg-config --exists cmocka && echo true || echo false)"
}

configure_sanitized() {
    configure build/sanitized -Dtests=true -Doptimization=1 -Db_sanitize=address,undefined
}

# build_for_install PREFIX LIBDIR OPTION...: a new prefix costs no compiling. A user's compiler may
# warn of more than ours, which must not stop an installation.
build_for_install() {
    install_packages build
    configure build/install -Dwerror=false --prefix "$1" --libdir "$2" -Dzsh_completions= "${@:3}"
    compile build/install
}

configure_threads() {
    configure build/threads -Doptimization=1 -Db_sanitize=thread
}

# Warnings are gcc's to give, in the other builds.
configure_fuzzer() {
    CC=$(command -v ccache >/dev/null && echo ccache clang || echo clang) \
        configure build/fuzz -Dfuzz=true -Doptimization=1 -Dwerror=false -Db_lundef=false \
        -Db_sanitize=address,undefined
}

# go_in_peers COMMAND ARGUMENT...: for the agent's peers, whose own speed does not matter.
go_in_peers() {
    CGO_ENABLED=0 go -C tests/peers "$1" -trimpath -gcflags=all='-N -l -dwarf=false' "${@:2}"
}

# Heavy extras that ./dev installs outside the system's packages.
PATH=$PWD/build/extras/bin:$PATH:/usr/sbin:/sbin
