#!/usr/bin/env bash
# Boots Linux with Soft-RoCE in QEMU, on a simulated switch, and gives a shell there or runs a script.
set -euo pipefail

usage() {
    cat <<END
Usage: $0 [OPTIONS] [SCRIPT] [-- OPTIONS OF viaduct sim]

Runs SCRIPT as root in the guest and exits with its code, or with no SCRIPT gives a shell.
The guest is 10.0.0.254, and has rping, ibv_rc_pingpong and the other programs of rdma-core.

  --build FILE.c    Build a program with libibverbs and librdmacm, for the guest's /bin
  --copy FILE       Put a program, with its libraries, or any other file in the guest's /bin
  --viaduct FILE    The command that simulates [default: target/debug/viaduct]
  --switch SOCKET   Join any simulator that has --outside unix-listen:SOCKET, and start none
  --to-guest PORT   Forward this TCP port of 127.0.0.1 to the guest
  --to-host PORT    Let the guest reach this TCP port of 127.0.0.1, under the name "host"
  --qemu ARGUMENT   Pass one more argument to QEMU
END
}

# shellcheck source=ci/guest/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

modules=(failover net_failover virtio_net crc32_generic udp_tunnel ip6_udp_tunnel configfs
    ib_core ib_uverbs ib_cm iw_cm rdma_cm rdma_ucm rdma_rxe)

own_options='build|switch|to-guest|to-host'
sources=() switch=''
# The guest's second network, on which it reaches nothing but the ports that are forwarded.
forwards=user,id=host,restrict=on,ipv6=off

option() {
    case $1 in
    --build) sources+=("$2") ;;
    --switch) switch=$2 ;;
    *)
        [[ $2 =~ ^[1-9][0-9]{0,4}$ && $2 -le 65535 ]] ||
            fail "$1 cannot be '$2'; give a port from 1 to 65535"
        if [[ $1 == --to-guest ]]; then
            forwards+=",hostfwd=tcp:127.0.0.1:$2-:$2"
        else
            forwards+=",guestfwd=tcp:10.0.2.100:$2-cmd:sh -c 'exec \"\$BUSYBOX\" nc 127.0.0.1 $2'"
        fi
        ;;
    esac
}

check() {
    check_files "${sources[@]}"
    [[ -z $switch || ${#sim_arguments[@]} == 0 ]] ||
        fail "with --switch, give the simulator its options where you start it"
}

# The RDMA programs need their own release's libraries, so all programs get those.
build_initramfs() {
    local file usr=$cache/rdma/usr libraries=usr/lib/x86_64-linux-gnu
    local own=$cache/rdma/$libraries
    lister=(env "LD_LIBRARY_PATH=$own${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        LD_TRACE_LOADED_OBJECTS=1 "$own/ld-linux-x86-64.so.2")
    for file in "$usr"/bin/{ibv_*,rdma*,rping,ucmatose,udaddy}; do
        add "$file" "bin/${file##*/}"
    done
    # These two are loaded only once a program runs.
    for file in libibverbs/librxe-rdmav*.so libgcc_s.so.1; do
        file=$(cd "$own" && compgen -G "$file")
        add "$own/$file" "$libraries/$file"
    done
    add "$cache/rdma/etc/libibverbs.d/rxe.driver" etc/libibverbs.d/rxe.driver
    for file in "${sources[@]}"; do
        cc -O2 -Wall -Wextra -isystem "$usr/include" -o "$work/built" "$(realpath -- "$file")" \
            "$own"/lib{rdmacm,ibverbs}.so -Wl,--allow-shlib-undefined || fail "cannot build '$file'"
        add "$work/built" "bin/$(basename -- "$file" .c)"
    done
    pack role-peer.sh "${modules[@]}"
}

simulate_switch() {
    local first
    switch=$work/switch
    start_simulator --outside "unix-listen:$switch"
    # It has said why if it has failed.
    read -r first <&3 || exit $failed
    show_nodes "$first"
}

parse "$@"
check
prepare
build_initramfs
[[ -n $switch ]] || simulate_switch
export BUSYBOX=$busybox
boot '' -machine q35 -m 512M \
    -netdev "stream,id=switch,reconnect-ms=100,addr.type=unix,addr.path=${switch//,/,,}" \
    -device virtio-net-pci,netdev=switch,romfile= \
    -netdev "$forwards" -device virtio-net-pci,netdev=host,romfile=
