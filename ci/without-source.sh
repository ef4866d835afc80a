#!/usr/bin/env bash
# Runs a command as if on a machine that did not build Viaduct: in a mount namespace of its own, where
# the checkout, the target folder, cargo's sources and Verilator are covered up.
set -euo pipefail

if [[ ${1-} != --inside ]]; then
    exec unshare --user --map-root-user --mount "$0" --inside "$@"
fi
shift

fail() {
    echo "without-source: $*" >&2
    exit 1
}

(($#)) || fail "give a command"
root=$(realpath -- "${BASH_SOURCE[0]%/*}/..")
folders=("${CARGO_TARGET_DIR:-$root/target}" "$root" "${CARGO_HOME:-$HOME/.cargo}"/{git,registry})
verilator_root=$(verilator --getenv VERILATOR_ROOT)
mapfile -t programs < <(type -aP verilator verilator_bin)

for program in "${programs[@]}"; do
    mount --no-mtab --bind /dev/null "$program"
done
for folder in "${folders[@]}" "$verilator_root/include"; do
    [[ -d $folder ]] || continue
    # A process keeps its working directory, even one that is covered.
    [[ $(pwd -P)/ != "$(realpath -- "$folder")"/* ]] || fail "start it outside $folder"
    mount --no-mtab --types tmpfs --read-only none "$folder"
done
exec env --unset=LD_LIBRARY_PATH --unset=FI_PROVIDER_PATH "$@"
