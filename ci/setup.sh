#!/usr/bin/env bash
# Checks for the tools that one target of the Makefile needs, and installs those that are missing.
# It prints nothing, and needs no root, if all are there.
set -euo pipefail

root=${BASH_SOURCE[0]%/*}/..
venv=${CARGO_TARGET_DIR:-$root/target}/venv
actionlint=${CARGO_TARGET_DIR:-$root/target}/actionlint

fail() {
    echo "setup: $*" >&2
    exit 1
}

exists() {
    command -v "$1" >/dev/null
}

# The first MAJOR.MINOR in a text.
version_in() {
    [[ $1 =~ [0-9]+\.[0-9]+ ]] && echo "${BASH_REMATCH[0]}"
}

older() {
    ((10#${1%.*} < 10#${2%.*} || (10#${1%.*} == 10#${2%.*} && 10#${1#*.} < 10#${2#*.})))
}

# cocotb loads Python into the simulator, as a shared library.
has_libpython() {
    python3 -c 'import ctypes, sysconfig
ctypes.CDLL("/".join(sysconfig.get_config_vars("LIBDIR", "INSTSONAME")))' &>/dev/null
}

# Whether what a Debian package provides is here, however it came.
provided() {
    case $1 in
    gcc) exists cc ;;
    g++) exists c++ ;;
    libc6-dev) cc -E - <<<'#include <stdio.h>' &>/dev/null ;;
    zlib1g-dev) cc -E - <<<'#include <zlib.h>' &>/dev/null ;;
    libfabric-dev) cc -E - <<<'#include <rdma/fabric.h>' &>/dev/null ;;
    libfabric-bin) exists fi_info && exists fi_pingpong ;;
    openmpi-bin) [[ $(mpirun --version 2>&1) == *'Open MPI'* ]] ;;
    libopenmpi-dev) mpicc -E -x c - <<<'#include <mpi.h>' &>/dev/null ;;
    dpkg-dev) exists dpkg-shlibdeps && exists dpkg-gencontrol ;;
    man-db) exists mandb ;;
    golang-go) exists go ;;
    tcl) exists tclsh ;;
    iproute2) exists ip ;;
    iputils-ping) [[ $(ping -V 2>&1) == *iputils* ]] ;;
    util-linux) exists unshare && exists nsenter && exists setpriv ;;
    openfpgaloader) exists openFPGALoader ;;
    systemd) exists systemd-analyze && exists systemd-sysusers ;;
    debian-archive-keyring) [[ -f /usr/share/keyrings/$1.gpg ]] ;;
    python3-venv) python3 -c 'import ensurepip, venv' &>/dev/null ;;
    libpython3-dev) has_libpython ;;
    *) exists "$1" ;;
    esac
}

check_rust() {
    local needed found
    needed=$(version_in "$(grep '^rust-version' "$root/Cargo.toml")")
    if ! exists cargo || ! found=$(version_in "$(rustc --version 2>/dev/null)"); then
        fail "Rust is missing: install $needed or later from https://rustup.rs, and put cargo on PATH"
    fi
    if older "$found" "$needed"; then
        fail "Rust $found is too old: get $needed or later with 'rustup update', or from https://rustup.rs"
    fi
}

check_version() {
    local program=$1 option=$2 needed=$3 found
    found=$(version_in "$("$program" "$option" 2>&1)") ||
        fail "'$program $option' gives no version: install $program $needed or later"
    if older "$found" "$needed"; then
        fail "$program $found is too old: put $needed or later on PATH (Debian 12 and Ubuntu 24.04 have it)"
    fi
}

install_packages() {
    local package missing=() as_root=()
    for package; do
        provided "$package" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    exists apt-get ||
        fail "install what these Debian packages provide, and try again: ${missing[*]}"
    local by_hand="as root, run: apt-get update && apt-get install ${missing[*]}"
    if [[ $(id -u) != 0 ]]; then
        exists sudo || fail "tools are missing; $by_hand"
        as_root=(sudo)
    fi

    echo "setup: installing with ${as_root[*]:+sudo }apt-get: ${missing[*]}"
    local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq)
    # One stale source fails the update, though the others may have all that is needed.
    "${apt[@]}" update || true
    "${apt[@]}" install --yes --no-install-recommends "${missing[@]}" >/dev/null ||
        fail "the installation failed; $by_hand"
    for package in "${missing[@]}"; do
        provided "$package" || fail "$package is installed but cannot be used: check PATH"
    done
}

check_namespaces() {
    unshare --user --map-root-user --net ip tuntap add name probe mode tap &>/dev/null ||
        fail "the tests cannot make a network of their own: allow this user to have user namespaces, and to open /dev/net/tun"
}

install_rust_components() {
    local missing=()
    cargo fmt --version &>/dev/null || missing+=(rustfmt)
    cargo clippy --version &>/dev/null || missing+=(clippy)
    ((${#missing[@]})) || return 0

    exists rustup || fail "install these from where your Rust came: ${missing[*]}"
    echo "setup: installing with rustup: ${missing[*]}"
    rustup component add "${missing[@]}"
}

install_python_packages() {
    local wanted=$root/ci/requirements.txt installed=$venv/requirements.txt
    if [[ -x $venv/bin/python ]] && cmp -s "$wanted" "$installed"; then
        return
    fi
    echo "setup: installing with pip, in $venv: $(paste -s -d ' ' "$wanted")"
    python3 -m venv --clear "$venv"
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --requirement "$wanted" ||
        fail "pip failed: check that it can reach its package index, and try again"
    cp "$wanted" "$installed"
}

# Debian has no actionlint. An old release suits an old Go, and this one knows ubuntu-24.04.
install_actionlint() {
    if exists actionlint || [[ -x $actionlint/bin/actionlint ]]; then
        return
    fi
    actionlint=$(realpath --canonicalize-missing -- "$actionlint")
    if exists micromamba; then
        echo "setup: installing with micromamba, in $actionlint: actionlint"
        rm -rf -- "$actionlint"
        micromamba create --yes --quiet --prefix "$actionlint" \
            --override-channels --channel conda-forge 'actionlint>=1.7.7' >/dev/null ||
            fail "micromamba failed: check that it can reach conda-forge, or put actionlint on PATH"
    else
        install_packages golang-go
        echo "setup: installing with go, in $actionlint: actionlint"
        GOBIN=$actionlint/bin go install github.com/rhysd/actionlint/cmd/actionlint@v1.7.7 ||
            fail "go failed: check that it can reach its module proxy, or put actionlint on PATH"
    fi
}

linker=(gcc libc6-dev)
model=("${linker[@]}" g++ verilator zlib1g-dev)
lints=(python3 python3-venv shellcheck)
networks=(iproute2 iputils-ping util-linux)
mpi=(libfabric-dev libfabric-bin openmpi-bin libopenmpi-dev)
packaging=(dpkg-dev man-db zsh fish)
case ${1-} in
install | bench | block) packages=("${model[@]}") ;;
demo) packages=("${model[@]}" pkg-config) ;;
dist) packages=("${model[@]}" python3 dpkg-dev) ;;
coverage) packages=("${model[@]}" python3 python3-venv tshark) ;;
faults) packages=("${model[@]}" python3 git) ;;
guest) packages=("${model[@]}" debian-archive-keyring) ;;
soak) packages=("${model[@]}" "${networks[@]}" "${mpi[@]}" debian-archive-keyring) ;;
synth) packages=("${linker[@]}" python3 yosys) ;;
route) packages=("${linker[@]}" python3 python3-venv yosys) ;;
lint) packages=("${model[@]}" "${lints[@]}") ;;
test) packages=("${model[@]}" "${lints[@]}" "${networks[@]}" "${mpi[@]}" "${packaging[@]}" git pkg-config tshark yosys iverilog libpython3-dev tcl openfpgaloader systemd debian-archive-keyring) ;;
*) fail "name one of: install, dist, bench, block, demo, guest, soak, coverage, faults, synth, route, lint, test" ;;
esac

check_rust
install_packages "${packages[@]}"
for package in "${packages[@]}"; do
    case $package in
    verilator) check_version verilator --version 5.006 ;;
    yosys) check_version yosys -V 0.23 ;;
    python3) check_version python3 --version 3.10 ;;
    iproute2) check_namespaces ;;
    esac
done
if [[ $1 == lint || $1 == test ]]; then
    install_rust_components
    install_actionlint
fi
if [[ $1 == lint || $1 == test || $1 == route || $1 == coverage ]]; then
    install_python_packages
fi
