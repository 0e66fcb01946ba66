# shellcheck shell=bash
# The .deb, for the machine's own architecture. Part of tools/package, whose variables it uses.
: "${stage:?}" "${version:?}"

# dpkg-shlibdeps works only in what looks like a source package.
shared_dependencies() (
    mkdir -p "$stage/source/debian"
    cd "$stage/source" || exit
    printf 'Source: wick\n\nPackage: wick\nArchitecture: any\n' >debian/control
    dpkg-shlibdeps -O "$@" 2>shlibdeps.log | sed 's/^shlibs:Depends=//' ||
        die "dpkg-shlibdeps failed: $(cat shlibdeps.log)"
)

deb_copyright() {
    local name
    cat LICENSE
    printf '\nThe program and libwick also hold code of these libraries:\n\n'
    describe_libraries /dev/null capstone iberty xxhash
    for name in libcapstone-dev libiberty-dev libxxhash-dev; do
        printf '\n---- The copyright file of %s ----\n\n' "$name"
        cat "/usr/share/doc/$name/copyright"
    done
}

make_deb() {
    local root=$stage/deb architecture libdir depends
    architecture=$(dpkg --print-architecture)
    libdir=lib/$(dpkg-architecture -qDEB_HOST_MULTIARCH)
    build_for_install /usr "$libdir" -Dzsh_completions=share/zsh/vendor-completions
    meson install -C build/install --no-rebuild --quiet --strip --destdir "$root"
    strip --strip-debug --enable-deterministic-archives "$root/usr/$libdir/libwick.a"
    chmod 644 "$root/usr/$libdir/libwick.so.$version" "$root/usr/$libdir/libwick.a"
    gzip -9n "$root/usr/share/man/man1/wick.1"
    deb_copyright >"$root/usr/share/doc/wick/copyright"
    install -D -m 644 "$root/usr/share/wick/systemd/agent.conf" "$root/etc/wick/agent.conf"

    mkdir "$root/DEBIAN"
    echo /etc/wick/agent.conf >"$root/DEBIAN/conffiles"
    install -m 755 tools/packaging/{postinst,prerm} "$root/DEBIAN"
    depends=$(shared_dependencies "$root/usr/bin/wick" "$root/usr/$libdir/libwick.so.$version")
    fill control.in ARCHITECTURE "$architecture" DEPENDS "$depends" \
        SIZE "$(du -sk --apparent-size "$root/usr" | cut -f1)" >"$root/DEBIAN/control"
    echo "libwick 0 wick (>= $version)" >"$root/DEBIAN/shlibs"
    echo "activate-noawait ldconfig" >"$root/DEBIAN/triggers"
    (cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)
    dpkg-deb --root-owner-group --build "$root" "$stage/dist/wick_${version}_$architecture.deb" >/dev/null
}
