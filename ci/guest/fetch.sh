#!/usr/bin/env bash
# Fetches what the guests are made of from Debian, into target/guest: a kernel, busybox, the RDMA
# programs and, unless this machine has one that will do, QEMU. It installs nothing, and needs no root.
# It prints nothing if all are there.
set -euo pipefail

suite=trixie
keyring=/usr/share/keyrings/debian-archive-keyring.gpg
cache=${CARGO_TARGET_DIR:-${BASH_SOURCE[0]%/*}/../../target}/guest

fail() {
    echo "guest: $*" >&2
    exit 1
}

# QEMU has had the device since 10.1.
has_vfio_user() {
    [[ $("$1" -device help 2>/dev/null) == *'"vfio-user-pci"'* ]]
}

# The mirror from which this machine takes Debian, if it does.
mirror() {
    local own release uri
    own=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    if grep -qx 'ID=debian' /etc/os-release; then
        # shellcheck disable=SC2016 # apt expands these.
        while read -r release uri; do
            [[ $release == "$own" ]] && echo "$uri" && return
        done < <(apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)')
    fi
    echo http://deb.debian.org/debian
}

# Gives apt a state of its own in $work, where nothing is installed.
prepare_apt() {
    [[ -v work ]] && return
    if ! command -v apt-get >/dev/null || [[ ! -f $keyring ]]; then
        fail "the guest comes from Debian's archive: install apt and debian-archive-keyring"
    fi
    # Under /tmp, as apt's settings cannot hold every path.
    work=$(mktemp -d /tmp/viaduct-apt.XXXXXX)
    trap 'rm -rf "$work"' EXIT
    mkdir -p "$work"/{lists/partial,archives/partial,empty}
    touch "$work/status"
    local uri name
    uri=$(mirror)
    for name in $suite $suite-backports; do
        echo "deb [arch=amd64 signed-by=$keyring] $uri $name main"
    done >"$work/sources.list"
    # The machine's other settings stay in force, for the sake of its proxy. Its hooks do not.
    cat >"$work/apt.conf" <<END
Dir::Etc::SourceList "$work/sources.list";
Dir::Etc::SourceParts "$work/empty";
Dir::Etc::Preferences "$work/status";
Dir::Etc::PreferencesParts "$work/empty";
Dir::State::Lists "$work/lists";
Dir::State::Status "$work/status";
Dir::State::extended_states "$work/extended_states";
Dir::Cache "$work";
Dir::Cache::Archives "$work/archives";
APT::Default-Release "";
APT::Sandbox::User "$(id -un)";
Acquire::Languages "none";
Acquire::Retries "3";
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
END
    apt_get update --error-on=any
}

apt_get() {
    (cd "$work/archives" && apt-get -c "$work/apt.conf" -qq "$@" >/dev/null) ||
        fail "'apt-get $*' failed: check that this machine can reach its Debian mirror"
}

# Unpacks all that has been downloaded into a folder, which appears whole or not at all.
unpack() {
    local package
    rm -rf "$1" "$1.partial"
    for package in "$work"/archives/*.deb; do
        dpkg-deb --extract "$package" "$1.partial"
        rm "$package"
    done
    mv "$1.partial" "$1"
}

fetch_system() {
    echo "guest: fetching Debian's kernel and busybox into $cache" >&2
    prepare_apt
    local kernel
    kernel=$(apt-cache -c "$work/apt.conf" depends "linux-image-amd64/$suite" |
        sed -n 's/^ *Depends: \(linux-image-.*\)/\1/p')
    apt_get download "$kernel" "busybox-static/$suite"
    unpack "$cache/system"
}

# With their libraries, and the headers against which a guest's own verbs programs are built.
fetch_rdma() {
    echo "guest: fetching Debian's RDMA programs into $cache" >&2
    prepare_apt
    apt_get install --download-only --no-install-recommends --target-release "$suite" \
        ibverbs-providers ibverbs-utils rdmacm-utils iproute2
    apt_get download "libibverbs-dev/$suite" "librdmacm-dev/$suite"
    unpack "$cache/rdma"
}

# This QEMU needs its own release's libraries, so it starts through their loader.
fetch_qemu() {
    echo "guest: fetching Debian's QEMU into $cache" >&2
    prepare_apt
    apt_get install --download-only --no-install-recommends \
        --target-release "$suite-backports" qemu-system-x86
    unpack "$cache/emulator"
    rm -f "$cache/qemu"
    cat >"$cache/qemu" <<'END'
#!/bin/sh
usr=${0%/*}/emulator/usr
libraries=$usr/lib/x86_64-linux-gnu
exec "$libraries/ld-linux-x86-64.so.2" --library-path "$libraries" \
    "$usr/bin/qemu-system-x86_64" -L "$usr/share/qemu" -L "$usr/share/seabios" "$@"
END
    chmod +x "$cache/qemu"
    has_vfio_user "$cache/qemu" || fail "$cache/qemu does not start, or has no vfio-user-pci device"
}

[[ $(uname -m) == x86_64 ]] || fail "the guest runs this machine's programs, which must be for x86-64"
mkdir -p "$cache"
cache=$(realpath "$cache")
exec 9>"$cache/lock"
flock 9

[[ -d $cache/system ]] || fetch_system
[[ -d $cache/rdma ]] || fetch_rdma
if ! has_vfio_user "$cache/qemu"; then
    if has_vfio_user qemu-system-x86_64; then
        ln -sf "$(command -v qemu-system-x86_64)" "$cache/qemu"
    else
        fetch_qemu
    fi
fi
