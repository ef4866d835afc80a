#!/usr/bin/env bash
# Builds the examples against the Viaduct that is installed in PREFIX, and runs them on two
# simulated cards.
set -euo pipefail

fail() {
    echo "demo: $*" >&2
    exit 1
}

step() {
    printf '\n== %s\n' "$*"
}

[[ $# == 1 ]] || fail "give the directory that Viaduct is installed in: examples/demo.sh PREFIX"
prefix=$(realpath --canonicalize-missing -- "$1")
viaduct=$prefix/bin/viaduct
[[ -x $viaduct ]] || fail "there is no bin/viaduct in $prefix: run make install with that PREFIX"
for tool in cc pkg-config cmp sha256sum; do
    command -v "$tool" >/dev/null || fail "$tool is missing: install it, or run make demo"
done
examples=$(dirname -- "$(realpath -- "${BASH_SOURCE[0]}")")
work=$(realpath -- "$(mktemp -d)")
trap 'rm -rf -- "$work"' EXIT
cd -- "$work"

step "Building the C examples against $prefix"
text=$(PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --cflags --libs vipl)
# pkg-config puts a backslash before each odd byte of a path, and this read takes it off again.
# shellcheck disable=SC2162
LC_ALL=C read -a flags <<<"$text"
for name in pingpong filecopy; do
    cc -O2 -Wall -Wextra "$examples/$name.c" -o "$name" "${flags[@]}"
done

step "Ping-pong between two processes, through two simulated cards"
"$viaduct" run -n 2 -- ./pingpong

step "Copying the first 2 MiB of the viaduct program between them"
head -c $((2 << 20)) -- "$viaduct" >original
"$viaduct" run -n 2 -- ./filecopy original copy
sha256sum original copy
cmp original copy || fail "the copy differs from the original"
echo "cmp finds no difference: the bytes match."

step "Simulated latency"
"$viaduct" bench latency --size 8

step "Simulated bandwidth"
"$viaduct" bench bandwidth --size 65536
