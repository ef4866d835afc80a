#!/usr/bin/env bash
# Builds and installs the command, the library, the libfabric provider and the files of an agent's
# service. The Makefile sets PREFIX, DESTDIR, PROFILE and CARGO_TARGET_DIR. With --quiet, it does not
# say how to use them.
set -euo pipefail

fail() {
    echo "install: $*" >&2
    exit 1
}

[[ $PREFIX ]] || fail "PREFIX is empty: set it to a directory"
# Not every shell expands the tilde in `make install PREFIX=~/dir`.
[[ $PREFIX == \~ || $PREFIX == \~/* ]] && PREFIX=$HOME${PREFIX:1}
prefix=$(realpath --canonicalize-missing --no-symlinks -- "$PREFIX")
if [[ $prefix == *[\$:,[:cntrl:]]* ]]; then
    fail "pkg-config and the linker cannot name a path with \$ : , or a control character: choose another PREFIX"
fi
destination=$DESTDIR$prefix
for directory in "$destination"/{bin,include,lib,share/viaduct} \
    "$destination"/lib/{libfabric,pkgconfig,systemd/system,sysusers.d,udev/rules.d}; do
    if ! mkdir -p -- "$directory" 2>/dev/null || [[ ! -w $directory ]]; then
        fail "cannot write to $directory: choose another PREFIX, or stage the files with DESTDIR"
    fi
done

cargo build --locked --profile "$PROFILE" -p viaduct-cli -p vipl -p viaduct-fabric
built=$CARGO_TARGET_DIR/$PROFILE
[[ $PROFILE == dev ]] && built=$CARGO_TARGET_DIR/debug

install -m 755 -- "$built/viaduct" "$destination/bin"
install -m 644 -- vipl/include/vipl{,_ext}.h "$destination/include"
install -m 644 -- "$built/libvipl.so" "$built/libvipl.a" "$destination/lib"
install -m 644 -- "$built/libviaduct_fi.so" "$destination/lib/libfabric/libviaduct-fi.so"
install -m 644 -- /dev/stdin "$destination/lib/pkgconfig/vipl.pc" <<PC
prefix=$(printf '%s\n' "$prefix" | sed "s/[ \"'\\\\#]/\\\\&/g")
includedir=\${prefix}/include
libdir=\${prefix}/lib

Name: vipl
Description: The VI Provider Library of the Viaduct RDMA card
Version: $(sed -n 's/^version = "\(.*\)"$/\1/p' Cargo.toml)
Cflags: -I\${includedir}
Libs: -L\${libdir} -Wl,-rpath,\${libdir} -lvipl
Libs.private: -lpthread -ldl -lm -lrt -lutil
PC

install -m 644 -- dist/agent.toml "$destination/share/viaduct"
install -m 644 -- dist/viaduct.conf "$destination/lib/sysusers.d"
install -m 644 -- dist/70-viaduct.rules "$destination/lib/udev/rules.d"
unit=$(<dist/viaduct-agent@.service)
program=$(printf '%s\n' "$prefix/bin/viaduct" | sed 's/["\\]/\\&/g; s/%/%%/g')
printf '%s\n' "${unit%%/usr/bin/viaduct*}$program${unit#*/usr/bin/viaduct}" |
    install -m 644 -- /dev/stdin "$destination/lib/systemd/system/viaduct-agent@.service"

if [[ ${1-} != --quiet ]]; then
    echo "Installed in $destination. To use it:"
    printf "  export PATH=%q:\"\$PATH\" PKG_CONFIG_PATH=%q\n" "$prefix/bin" "$prefix/lib/pkgconfig"
fi
