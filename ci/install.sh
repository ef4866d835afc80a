#!/usr/bin/env bash
# Builds and installs the command and the library. The Makefile sets PREFIX, DESTDIR, PROFILE and
# CARGO_TARGET_DIR. With --quiet, it does not say how to use them.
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
for directory in "$destination"/{bin,include,lib,lib/pkgconfig}; do
    if ! mkdir -p -- "$directory" 2>/dev/null || [[ ! -w $directory ]]; then
        fail "cannot write to $directory: choose another PREFIX, or stage the files with DESTDIR"
    fi
done

cargo build --locked --profile "$PROFILE" -p viaduct-cli -p vipl
built=$CARGO_TARGET_DIR/$PROFILE
[[ $PROFILE == dev ]] && built=$CARGO_TARGET_DIR/debug

install -m 755 -- "$built/viaduct" "$destination/bin"
install -m 644 -- vipl/include/vipl.h "$destination/include"
install -m 644 -- "$built/libvipl.so" "$built/libvipl.a" "$destination/lib"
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

if [[ ${1-} != --quiet ]]; then
    echo "Installed in $destination. To use it:"
    printf "  export PATH=%q:\"\$PATH\" PKG_CONFIG_PATH=%q\n" "$prefix/bin" "$prefix/lib/pkgconfig"
fi
