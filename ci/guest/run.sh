#!/usr/bin/env bash
# Boots a guest in QEMU with a simulated card, and gives a shell there or runs a script.
set -euo pipefail

usage() {
    cat <<END
Usage: $0 [OPTIONS] [SCRIPT] [-- OPTIONS OF viaduct sim]

Runs SCRIPT as root in the guest and exits with its code, or with no SCRIPT gives a shell.

  --copy FILE       Put a program, with its libraries, or any other file in the guest's /bin
  --viaduct FILE    The command to use on both sides [default: target/debug/viaduct]
  --card SOCKET     Use this VIADUCT_VFIO_USER of a running simulator, and start none
  --node N          Be this node, with its name and address [default: 0]
  --iommu WIDTH     The IOMMU's address bits: 39, 48, or off for no IOMMU [default: 48]
  --time-scale N    Make time-outs last N times as long, on both sides [default: 10]
  --qemu ARGUMENT   Pass one more argument to QEMU
END
}

# shellcheck source=ci/guest/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# The last is another driver that a card may be bound to.
modules=(irqbypass vfio vfio_iommu_type1 vfio-pci-core vfio-pci pci-stub tun)

own_options='card|node|iommu|time-scale'
card='' node=0 iommu=48 time_scale=10

option() {
    case $1 in
    --card) card=$2 ;;
    --node) node=$2 ;;
    --iommu) iommu=$2 ;;
    --time-scale) time_scale=$2 ;;
    esac
}

check() {
    [[ $node =~ ^(0|[1-9][0-9]{0,2})$ && $node -le 253 ]] ||
        fail "--node cannot be '$node'; give a number from 0 to 253"
    [[ $iommu =~ ^(39|48|off)$ ]] || fail "--iommu cannot be '$iommu'; give 39, 48 or off"
    [[ $time_scale =~ ^[1-9][0-9]{0,5}$ ]] ||
        fail "--time-scale cannot be '$time_scale'; give a whole number from 1 to 999999"
    # shellcheck disable=SC2119 # There are no further files.
    check_files
    [[ -z $card || -S $card ]] || fail "'$card' is no socket; start viaduct sim --vfio-user"
    [[ -z $card || ${#sim_arguments[@]} == 0 ]] ||
        fail "with --card, give the simulator its options where you start it"
}

build_initramfs() {
    local other
    add "$here/../test-hw.sh" bin/test-hw
    add "$viaduct" bin/viaduct
    echo "$time_scale" >"$work/root/etc/time-scale"
    echo "$node" >"$work/root/etc/node"
    for other in {0..253}; do
        echo "10.0.0.$((other + 1)) node$other"
    done >"$work/root/etc/hosts"
    pack role-card.sh "${modules[@]}"
}

simulate_card() {
    local line others=()
    start_simulator --vfio-user="$node" --time-scale "$time_scale"
    until [[ -n $card ]]; do
        # It has said why if it has failed.
        read -r line <&3 || exit $failed
        case $line in
        VIADUCT_VFIO_USER=*) card=${line#*=} ;;
        *) others+=("$line") ;;
        esac
    done
    show_nodes "${others[@]}"
}

boot_with_card() {
    local machine=() options=''
    if [[ $iommu != off ]]; then
        # VFIO needs both of these features.
        machine=(-device "intel-iommu,intremap=on,caching-mode=on,aw-bits=$iommu")
        options=intel_iommu=on
    fi
    # A device on the root bus would have no link, hence the port.
    local socket=${card//\\/\\\\}
    socket="{\"type\": \"unix\", \"path\": \"${socket//\"/\\\"}\"}"
    boot "$options" -machine q35,memory-backend=ram -m 1G \
        -object memory-backend-memfd,id=ram,size=1G,share=on "${machine[@]}" \
        -device pcie-root-port,id=riser,hotplug=off \
        -device "{\"driver\": \"vfio-user-pci\", \"bus\": \"riser\", \"x-msg-timeout\": 600000,
                  \"socket\": $socket}"
}

parse "$@"
check
prepare
build_initramfs
[[ -n $card ]] || simulate_card
boot_with_card
