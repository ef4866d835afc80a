# shellcheck shell=bash
# What run.sh and peer.sh share: making a guest's files, booting it, and getting its exit code.

# The code with which a launcher fails, as opposed to the guest's.
failed=125

here=$(dirname "${BASH_SOURCE[0]}")
target=${CARGO_TARGET_DIR:-$here/../../target}
cache=$target/guest

viaduct=$target/debug/viaduct script=''
copies=() qemu_arguments=() sim_arguments=()
# The command that lists a program's libraries.
lister=(ldd)

fail() {
    echo "guest: $*" >&2
    exit $failed
}

# Takes the options that both launchers have, and gives those that match $own_options to `option`.
parse() {
    while (($#)); do
        case $1 in
        -h | --help) usage && exit ;;
        --) shift && sim_arguments=("$@") && return ;;
        -*)
            [[ $1 =~ ^--(copy|viaduct|qemu|${own_options:?})$ ]] ||
                fail "there is no option $1; see $0 --help"
            (($# > 1)) || fail "$1 needs a value; see $0 --help"
            case $1 in
            --copy) copies+=("$2") ;;
            --viaduct) viaduct=$2 ;;
            --qemu) qemu_arguments+=("$2") ;;
            *) option "$1" "$2" ;;
            esac
            shift
            ;;
        *)
            [[ -z $script ]] || fail "give one script, not also '$1'; see $0 --help"
            script=$1
            ;;
        esac
        shift
    done
}

# Checks those options, and that any further files can be read.
check_files() {
    local file
    [[ -f $viaduct && -x $viaduct ]] || fail "there is no program '$viaduct'; run cargo build"
    viaduct=$(realpath -- "$viaduct")
    for file in "${copies[@]}" ${script:+"$script"} "$@"; do
        [[ -f $file && -r $file ]] || fail "cannot read the file '$file'"
    done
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

# Fetches the guest's parts, and makes $work, in which `root` becomes the guest's file system.
prepare() {
    "$here/fetch.sh" || exit $failed
    cache=$(realpath -- "$cache")
    busybox=$cache/system/usr/bin/busybox
    work=$(mktemp -d -t viaduct-guest.XXXXXX) || exit $failed
    trap clean_up EXIT
    mkdir -p "$work/root/"{bin,etc,modules}
}

# Copies a file to a place in the guest, and with it the libraries that it needs.
add() {
    local line
    install -D -m 755 -- "$1" "$work/root/$2"
    while read -r line; do
        if [[ $line =~ ^(.*)\ =\>\ not\ found ]]; then
            fail "'$1' needs ${BASH_REMATCH[1]}; add its folder to LD_LIBRARY_PATH"
        elif [[ $line =~ ^(/[^\ ]*)\ =\>\ (.*)\ \(0x ]]; then
            install -D -- "${BASH_REMATCH[2]}" "$work/root${BASH_REMATCH[1]}"
        elif [[ $line =~ ^([^/]*)\ =\>\ (.*)\ \(0x ]]; then
            install -D -- "${BASH_REMATCH[2]}" "$work/root/lib/${BASH_REMATCH[1]}"
        elif [[ $line =~ ^(/.*)\ \(0x ]]; then
            install -D -- "${BASH_REMATCH[1]}" "$work/root${BASH_REMATCH[1]}"
        fi
    done < <("${lister[@]}" "$(realpath -- "$1")" 2>/dev/null)
}

# Completes the guest's files. It takes the part of init.sh that differs, and the kernel's modules in
# the order in which they load.
pack() {
    local file module number=10
    add "$busybox" bin/busybox
    add "$here/init.sh" init
    add "$here/$1" etc/role.sh
    for file in "${copies[@]}"; do
        add "$file" "bin/${file##*/}"
    done
    if [[ -n $script ]]; then
        # As an editor for Windows saves it, too.
        LC_ALL=C sed -e '1s/^\xEF\xBB\xBF//' -e 's/\r$//' <"$script" >"$work/root/script"
    fi
    for module in "${@:2}"; do
        file=$(find "$cache/system/usr/lib/modules" -name "$module.ko.xz")
        "$busybox" xzcat "$file" >"$work/root/modules/$number-$module.ko"
        number=$((number + 1))
    done
    chmod -R go=u-w "$work/root"
    (cd "$work/root" && find . | "$busybox" cpio -o -H newc -R 0:0 >../initramfs 2>/dev/null)
}

# Starts `viaduct sim` with these options and the user's. What it prints comes on descriptor 3.
start_simulator() {
    mkfifo "$work/sockets"
    "$viaduct" sim "$@" "${sim_arguments[@]}" >"$work/sockets" &
    simulator=$!
    exec 3<"$work/sockets"
}

# Tells a user at a shell where the nodes are: these, and those that the simulator has yet to name.
show_nodes() {
    local line nodes=("$@")
    [[ -z $script ]] || return 0
    while read -r -t 1 line <&3; do
        nodes+=("$line")
    done
    for line in "${nodes[@]}"; do
        echo "Outside the guest, programs find ${line##*/} with $line"
    done
}

# Runs the guest, with more options for its kernel and then for QEMU, and exits with its code.
# The serial ports carry the kernel's messages, the shell or script, and that code.
boot() {
    # On a busy machine the kernel would take its timers for broken.
    local options="console=ttyS0 quiet panic=-1 mitigations=off no_timer_check tsc=reliable $1"
    # A comma in a value is doubled.
    local folder=${work//,/,,} signal=on qemu
    [[ -n $script ]] || signal=off
    "$cache/qemu" -accel tcg -cpu max -nodefaults -nic none -display none -action reboot=shutdown \
        "${@:2}" \
        -chardev "file,id=kernel,path=$folder/kernel" -serial chardev:kernel \
        -chardev "stdio,id=user,signal=$signal" -serial chardev:user \
        -chardev "file,id=code,path=$folder/code" -serial chardev:code \
        -kernel "$cache"/system/boot/vmlinuz-* -initrd "$work/initramfs" -append "$options" \
        "${qemu_arguments[@]}" <&0 2>"$work/qemu" &
    qemu=$!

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
}
