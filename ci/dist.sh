#!/usr/bin/env bash
# Builds the Debian package beside the command that is in it, and prints its path. It needs no root.
# The Makefile sets PROFILE and CARGO_TARGET_DIR.
set -euo pipefail
umask 022

built=$CARGO_TARGET_DIR/$PROFILE
compression=(-Zxz)
if [[ $PROFILE == dev ]]; then
    built=$CARGO_TARGET_DIR/debug
    # xz would take longer than all the tests of this package.
    compression=(-Zgzip -z1)
fi

# To dpkg, a tilde marks a version that comes before its release.
version=$(sed -n 's/^version = "\(.*\)"$/\1/p' Cargo.toml | tr - '~')
# The project has no address, and dpkg wants one.
maintainer="${DEBFULLNAME:-The Viaduct contributors} <${DEBEMAIL:-nobody@viaduct.invalid}>"
: "${SOURCE_DATE_EPOCH:=$(git log -1 --format=%ct 2>/dev/null || date +%s)}"
export SOURCE_DATE_EPOCH

# dpkg's tools expect the layout of a source package.
work=$(realpath -- "$(mktemp -d)")
trap 'rm -rf -- "$work"' EXIT
stage=$work/debian/viaduct
doc=$stage/usr/share/doc/viaduct
libraries=$stage/usr/lib/$(dpkg-architecture --query DEB_HOST_MULTIARCH)
programs=("$stage/usr/bin/viaduct" "$libraries/libvipl.so" "$libraries/libfabric/libviaduct-fi.so")

stage_programs() {
    PREFIX=/usr DESTDIR=$stage ci/install.sh --quiet --debian
    strip --strip-unneeded --remove-section=.comment "${programs[@]}"
    # Rust's standard library carries LLVM's bitcode beside its code.
    strip --strip-debug --enable-deterministic-archives \
        --remove-section={.comment,.llvmbc,.llvmcmd} "$libraries/libvipl.a"
}

# The pages keep their places and are not compressed, so that their links work.
stage_documents() {
    mkdir -p "$doc"
    find README.md docs examples -type f -regextype egrep -regex '.*\.(md|svg|c|h|rs|sh)' \
        -exec cp --parents --target-directory="$doc" {} +
    cp --parents --target-directory="$doc" LICENSE-* ci/faults.json
    cat dist/debian/copyright LICENSE-MIT >"$doc/copyright"
    python3 ci/licences.py >"$doc/third-party-licences"
    cat >"$work/debian/changelog" <<END
viaduct ($version) unstable; urgency=medium

  * Viaduct $version. The source's Git history has the changes.

 -- $maintainer  $(date --utc --rfc-email --date="@$SOURCE_DATE_EPOCH")
END
    cp "$work/debian/changelog" "$doc"
    gzip -9n "$doc"/{changelog,third-party-licences} "$stage"/usr/share/man/man1/*
    install -D -m 644 dist/debian/lintian-overrides "$stage/usr/share/lintian/overrides/viaduct"
}

stage_control() {
    local script control
    install -D -m 644 dist/debian/triggers "$stage/DEBIAN/triggers"
    for script in postinst prerm postrm; do
        install -m 755 "dist/debian/$script.sh" "$stage/DEBIAN/$script"
    done
    control=$(<dist/debian/control)
    printf '%s\n' "${control/@MAINTAINER@/"$maintainer"}" >"$work/debian/control"
    (cd "$work" && dpkg-shlibdeps "${programs[@]}" && dpkg-gencontrol -Pdebian/viaduct)
    (cd "$stage" && find usr -type f -print0 | LC_ALL=C sort -z | xargs -0 md5sum >DEBIAN/md5sums)
}

stage_programs
stage_documents
stage_control
chmod -R u+w,go=u-w,a-s "$stage"
package=$built/viaduct_${version}_$(dpkg-architecture --query DEB_HOST_ARCH).deb
dpkg-deb --root-owner-group "${compression[@]}" --build "$stage" "$package.partial" >/dev/null
mv -- "$package.partial" "$package"
realpath -- "$package"
