#!/usr/bin/env bash
# Builds and installs the command with its manual pages and completions, the library, the libfabric
# provider and the files of an agent's service. The Makefile sets PREFIX, DESTDIR, PROFILE and
# CARGO_TARGET_DIR.
#
#   --quiet     Do not say how to use them
#   --debian    Put the libraries and zsh's completions where Debian has them
set -euo pipefail

fail() {
    echo "install: $*" >&2
    exit 1
}

quiet='' lib=lib zsh=share/zsh/site-functions
for option; do
    case $option in
    --quiet) quiet=yes ;;
    --debian) lib=lib/$(dpkg-architecture --query DEB_HOST_MULTIARCH) zsh=share/zsh/vendor-completions ;;
    *) fail "there is no option '$option'" ;;
    esac
done

[[ $PREFIX ]] || fail "PREFIX is empty: set it to a directory"
# Not every shell expands the tilde in `make install PREFIX=~/dir`.
[[ $PREFIX == \~ || $PREFIX == \~/* ]] && PREFIX=$HOME${PREFIX:1}
prefix=$(realpath --canonicalize-missing --no-symlinks -- "$PREFIX")
if [[ $prefix == *[\$:,[:cntrl:]]* ]]; then
    fail "pkg-config and the linker cannot name a path with \$ : , or a control character: choose another PREFIX"
fi
destination=$DESTDIR$prefix
for directory in "$destination"/{bin,include,"$lib"{,/libfabric,/pkgconfig},"$zsh"} \
    "$destination"/lib/{systemd/system,sysusers.d,udev/rules.d} \
    "$destination"/share/{viaduct,man/man1,bash-completion/completions,fish/vendor_completions.d}; do
    if ! mkdir -p -- "$directory" 2>/dev/null || [[ ! -w $directory ]]; then
        fail "cannot write to $directory: choose another PREFIX, or stage the files with DESTDIR"
    fi
done

cargo build --locked --profile "$PROFILE" -p viaduct-cli -p vipl -p viaduct-fabric
built=$CARGO_TARGET_DIR/$PROFILE
[[ $PROFILE == dev ]] && built=$CARGO_TARGET_DIR/debug

install -m 755 -- "$built/viaduct" "$destination/bin"
install -m 644 -- vipl/include/vipl{,_ext}.h "$destination/include"
install -m 644 -- "$built/libvipl.so" "$built/libvipl.a" "$destination/$lib"
install -m 644 -- "$built/libviaduct_fi.so" "$destination/$lib/libfabric/libviaduct-fi.so"
# The loader searches the system's folders by itself. It knows /usr/local only after ldconfig.
rpath=" -Wl,-rpath,\${libdir}"
[[ $prefix == /usr ]] && rpath=''
install -m 644 -- /dev/stdin "$destination/$lib/pkgconfig/vipl.pc" <<PC
prefix=$(printf '%s\n' "$prefix" | sed "s/[ \"'\\\\#]/\\\\&/g")
includedir=\${prefix}/include
libdir=\${prefix}/$lib

Name: vipl
Description: The VI Provider Library of the Viaduct RDMA card
Version: $(sed -n 's/^version = "\(.*\)"$/\1/p' Cargo.toml)
Cflags: -I\${includedir}
Libs: -L\${libdir}$rpath -lvipl
Libs.private: -lpthread -ldl -lm -lrt -lutil
PC

generated=$(mktemp -d)
trap 'rm -rf -- "$generated"' EXIT
"$built/viaduct" manual --output "$generated"
for shell in bash zsh fish; do
    "$built/viaduct" completions $shell >"$generated/$shell"
done
install -m 644 -- "$generated"/*.1 "$destination/share/man/man1"
install -m 644 -- "$generated/bash" "$destination/share/bash-completion/completions/viaduct"
install -m 644 -- "$generated/zsh" "$destination/$zsh/_viaduct"
install -m 644 -- "$generated/fish" "$destination/share/fish/vendor_completions.d/viaduct.fish"

install -m 644 -- dist/agent.toml "$destination/share/viaduct"
install -m 644 -- dist/viaduct.conf "$destination/lib/sysusers.d"
install -m 644 -- dist/70-viaduct.rules "$destination/lib/udev/rules.d"
unit=$(<dist/viaduct-agent@.service)
program=$(printf '%s\n' "$prefix/bin/viaduct" | sed 's/["\\]/\\&/g; s/%/%%/g')
printf '%s\n' "${unit%%/usr/bin/viaduct*}$program${unit#*/usr/bin/viaduct}" |
    install -m 644 -- /dev/stdin "$destination/lib/systemd/system/viaduct-agent@.service"

if [[ ! $quiet ]]; then
    echo "Installed in $destination. To use it:"
    printf "  export PATH=%q:\"\$PATH\" PKG_CONFIG_PATH=%q\n" "$prefix/bin" "$prefix/$lib/pkgconfig"
fi
