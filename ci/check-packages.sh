#!/usr/bin/env bash
# Builds each kind of package, and tries its command where there is no checkout and no Verilator.
# It installs none of them on this machine.
set -euo pipefail

fail() {
    echo "check-packages: $*" >&2
    echo "Usage: $0 [--quick] [deb] [cargo] [cargo-locked]" >&2
    exit 2
}

selftest=(selftest) kinds=()
for word; do
    case $word in
    --quick) selftest+=(--quick) ;;
    deb | cargo | cargo-locked) kinds+=("$word") ;;
    *) fail "'$word' is no kind of package" ;;
    esac
done
((${#kinds[@]})) || kinds=(deb cargo-locked cargo)

root=$(realpath -- "${BASH_SOURCE[0]%/*}/..")
CARGO_TARGET_DIR=$(realpath --canonicalize-missing -- "${CARGO_TARGET_DIR:-$root/target}")
export CARGO_TARGET_DIR VIADUCT_MODEL_CACHE=${VIADUCT_MODEL_CACHE:-$CARGO_TARGET_DIR/model-cache}
mkdir -p -- "$CARGO_TARGET_DIR"
# `cargo install` builds apart, or cargo would later take its crates for those of the checkout.
build=$(mktemp -d -- "$CARGO_TARGET_DIR/install.XXXXXX")
work=$(realpath -- "$(mktemp -d)")
trap 'rm -rf -- "$build" "$work"' EXIT

# Leaves the command in usr/bin. Cargo takes the last commit, without what has changed since.
install_here() {
    local package install=(cargo install --root "$PWD/usr" --target-dir "$build" --git "file://$root")
    case $1 in
    deb)
        package=$(make --silent --no-print-directory -C "$root" dist | tail -n 1)
        dpkg-deb --extract "$package" .
        ;;
    cargo) "${install[@]}" viaduct-cli ;;
    cargo-locked) "${install[@]}" --locked viaduct-cli ;;
    esac
}

# Shows the end of what the command prints, or all if it fails.
viaduct() {
    echo "-- viaduct $*"
    if ! "$root/ci/without-source.sh" usr/bin/viaduct "$@" >output; then
        cat output
        exit 1
    fi
    tail -n 1 output
}

"$root/ci/setup.sh" install
for kind in "${kinds[@]}"; do
    echo "== $kind"
    mkdir -p "$work/$kind"
    cd "$work/$kind"
    install_here "$kind"
    viaduct "${selftest[@]}"
    viaduct bench latency --size 8 --board as02mc04 --trace waves.fst --trace-window ..100
    viaduct run -n 2 -- usr/bin/viaduct info
    viaduct rtl -o rtl
    viaduct board project as02mc04 -o project
done
echo "All passed: ${kinds[*]}"
