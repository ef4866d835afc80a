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

# The code with which this script fails, as opposed to the guest's.
failed=125

fail() {
    echo "guest: $*" >&2
    exit $failed
}

here=$(dirname "${BASH_SOURCE[0]}")
target=${CARGO_TARGET_DIR:-$here/../../target}
cache=$target/guest

# In the order in which they load. The last is another driver that a card may be bound to.
modules=(irqbypass vfio vfio_iommu_type1 vfio-pci-core vfio-pci pci-stub)

viaduct=$target/debug/viaduct card='' node=0 iommu=48 time_scale=10 script=''
copies=() qemu_arguments=() sim_arguments=()

parse() {
    while (($#)); do
        case $1 in
        -h | --help) usage && exit ;;
        --) shift && sim_arguments=("$@") && return ;;
        --copy | --viaduct | --card | --node | --iommu | --time-scale | --qemu)
            (($# > 1)) || fail "$1 needs a value; see $0 --help"
            case $1 in
            --copy) copies+=("$2") ;;
            --viaduct) viaduct=$2 ;;
            --card) card=$2 ;;
            --node) node=$2 ;;
            --iommu) iommu=$2 ;;
            --time-scale) time_scale=$2 ;;
            --qemu) qemu_arguments+=("$2") ;;
            esac
            shift
            ;;
        -*) fail "there is no option $1; see $0 --help" ;;
        *)
            [[ -z $script ]] || fail "give one script, not also '$1'; see $0 --help"
            script=$1
            ;;
        esac
        shift
    done
}

check() {
    local file
    [[ $node =~ ^(0|[1-9][0-9]{0,2})$ && $node -le 253 ]] ||
        fail "--node cannot be '$node'; give a number from 0 to 253"
    [[ $iommu =~ ^(39|48|off)$ ]] || fail "--iommu cannot be '$iommu'; give 39, 48 or off"
    [[ $time_scale =~ ^[1-9][0-9]{0,5}$ ]] ||
        fail "--time-scale cannot be '$time_scale'; give a whole number from 1 to 999999"
    [[ -f $viaduct && -x $viaduct ]] || fail "there is no program '$viaduct'; run cargo build"
    viaduct=$(realpath -- "$viaduct")
    for file in "${copies[@]}" ${script:+"$script"}; do
        [[ -f $file && -r $file ]] || fail "cannot read the file '$file'"
    done
    [[ -z $card || -S $card ]] || fail "'$card' is no socket; start viaduct sim --vfio-user"
    [[ -z $card || ${#sim_arguments[@]} == 0 ]] ||
        fail "with --card, give the simulator its options where you start it"
}

# Copies a file to a place in the guest, and with it the libraries that it needs.
add() {
    local line
    install -D -m 755 -- "$1" "$work/root/$2"
    while read -r line; do
        if [[ $line =~ ^(.*)\ =\>\ not\ found ]]; then
            fail "'$1' needs ${BASH_REMATCH[1]}; add its folder to LD_LIBRARY_PATH"
        elif [[ $line =~ ^([^/]*)\ =\>\ (.*)\ \(0x ]]; then
            install -D -- "${BASH_REMATCH[2]}" "$work/root/lib/${BASH_REMATCH[1]}"
        elif [[ $line =~ ^(/.*)\ \(0x ]]; then
            install -D -- "${BASH_REMATCH[1]}" "$work/root${BASH_REMATCH[1]}"
        fi
    done < <(ldd -- "$1" 2>/dev/null)
}

build_initramfs() {
    local busybox file module other number=10
    busybox=$(realpath "$cache/system/usr/bin/busybox")
    add "$busybox" bin/busybox
    add "$here/init.sh" init
    add "$here/../test-hw.sh" bin/test-hw
    add "$viaduct" bin/viaduct
    for file in "${copies[@]}"; do
        add "$file" "bin/${file##*/}"
    done
    mkdir -p "$work/root/"{etc,modules}
    if [[ -n $script ]]; then
        # As an editor for Windows saves it, too.
        LC_ALL=C sed -e '1s/^\xEF\xBB\xBF//' -e 's/\r$//' <"$script" >"$work/root/script"
    fi
    echo "$time_scale" >"$work/root/etc/time-scale"
    echo "$node" >"$work/root/etc/node"
    for other in {0..253}; do
        echo "10.0.0.$((other + 1)) node$other"
    done >"$work/root/etc/hosts"
    for module in "${modules[@]}"; do
        file=$(find "$cache/system/usr/lib/modules" -name "$module.ko.xz")
        "$busybox" xzcat "$file" >"$work/root/modules/$number-$module.ko"
        number=$((number + 1))
    done
    chmod -R go=u-w "$work/root"
    (cd "$work/root" && find . | "$busybox" cpio -o -H newc -R 0:0 >../initramfs 2>/dev/null)
}

start_simulator() {
    local line others=()
    mkfifo "$work/sockets"
    "$viaduct" sim --vfio-user="$node" --time-scale "$time_scale" "${sim_arguments[@]}" \
        >"$work/sockets" &
    simulator=$!
    exec 3<"$work/sockets"
    until [[ -n $card ]]; do
        # It has said why if it has failed.
        read -r line <&3 || exit $failed
        case $line in
        VIADUCT_VFIO_USER=*) card=${line#*=} ;;
        *) others+=("$line") ;;
        esac
    done
    [[ -z $script ]] || return 0
    while read -r -t 1 line <&3; do
        others+=("$line")
    done
    for line in "${others[@]}"; do
        echo "Outside the guest, programs find ${line##*/} with $line"
    done
}

# The serial ports carry the kernel's messages, the shell or script, and its exit code.
start_qemu() {
    local machine=() options='console=ttyS0 quiet panic=-1 mitigations=off' signal=on
    # On a busy machine the kernel would take its timers for broken.
    options+=' no_timer_check tsc=reliable'
    if [[ $iommu != off ]]; then
        # VFIO needs both of these features.
        machine=(-device "intel-iommu,intremap=on,caching-mode=on,aw-bits=$iommu")
        options+=' intel_iommu=on'
    fi
    [[ -n $script ]] || signal=off
    # A comma in a value is doubled. A device on the root bus would have no link, hence the port.
    local folder=${work//,/,,} socket=${card//\\/\\\\}
    socket="{\"type\": \"unix\", \"path\": \"${socket//\"/\\\"}\"}"
    "$cache/qemu" -accel tcg -machine q35,memory-backend=ram -cpu max -m 1G \
        -object memory-backend-memfd,id=ram,size=1G,share=on \
        -nodefaults -nic none -display none -action reboot=shutdown "${machine[@]}" \
        -device pcie-root-port,id=riser,hotplug=off \
        -device "{\"driver\": \"vfio-user-pci\", \"bus\": \"riser\", \"x-msg-timeout\": 600000,
                  \"socket\": $socket}" \
        -chardev "file,id=kernel,path=$folder/kernel" -serial chardev:kernel \
        -chardev "stdio,id=user,signal=$signal" -serial chardev:user \
        -chardev "file,id=code,path=$folder/code" -serial chardev:code \
        -kernel "$cache"/system/boot/vmlinuz-* -initrd "$work/initramfs" -append "$options" \
        "${qemu_arguments[@]}" <&0 2>"$work/qemu" &
    qemu=$!
}

# Stops a process that this script has started, and gives its exit code.
stop() {
    kill "$1" 2>/dev/null || true
    wait "$1"
}

# shellcheck disable=SC2317 # The trap calls it.
clean_up() {
    local process
    for process in $(jobs -p); do
        stop "$process" || true
    done
    rm -rf "$work"
}

parse "$@"
check
"$here/fetch.sh" || exit $failed
work=$(mktemp -d -t viaduct-guest.XXXXXX) || exit $failed
trap clean_up EXIT
build_initramfs
[[ -n $card ]] || start_simulator
start_qemu

# A simulator that ends first has found a broken rule, and has said which.
wait -n || true
stop "$qemu" || true
[[ ! -v simulator ]] || stop "$simulator" || exit $failed
if [[ ! -s $work/code ]]; then
    cat "$work/qemu" >&2
    [[ ! -f $work/kernel ]] || tail -n 40 "$work/kernel" >&2
    fail "the guest stopped before its script or shell had ended"
fi
exit "$(tr -dc 0-9 <"$work/code")"
