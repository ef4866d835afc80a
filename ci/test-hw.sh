#!/bin/sh
# Runs the self-test and the benchmarks on a real card, with the viaduct command on PATH.
# docs/hardware-tests.md describes the variables. It needs no more than a POSIX shell.
set -eu

fail() {
    echo "test-hw: $*" >&2
    exit 1
}

step() {
    printf '\n== viaduct %s\n' "$*"
    viaduct "$@" || fail "stopped, as 'viaduct $*' failed"
}

is_on() {
    case $2 in
    1) return 0 ;;
    '' | 0) return 1 ;;
    *) fail "$1 must be 1 or 0" ;;
    esac
}

stop_agent() {
    if [ -n "${agent-}" ]; then
        kill "$agent" 2>/dev/null || true
        wait "$agent" || true
    fi
    rm -rf "$folder"
}

start_agent() {
    folder=$(mktemp -d)
    trap stop_agent EXIT
    trap 'exit 130' HUP INT TERM
    export VIADUCT_NIC="$folder/agent"
    set -- --pci="$PCI" --socket="$VIADUCT_NIC"
    [ -z "${CONFIG-}" ] || set -- "$@" --config="$CONFIG"
    [ -z "$address" ] || set -- "$@" --address="$address"
    printf '\n== viaduct agent %s\n' "$*"
    mkfifo "$folder/ready"
    viaduct agent "$@" >"$folder/ready" &
    agent=$!
    exec 3<"$folder/ready"
    read -r line <&3 || fail "stopped, as the agent did not start"
    printf '%s\n' "$line"
}

command -v viaduct >/dev/null || fail "viaduct is not on PATH; run 'make test-hw', or 'make install' first"

meeting=
choose() {
    [ -z "$meeting" ] || fail "give only one of PEER, LISTEN and LOOPBACK"
    meeting=$1
}
[ -z "${PEER-}" ] || choose --peer="$PEER"
! is_on LISTEN "${LISTEN-}" || choose --listen
case ${LOOPBACK-} in
'') ;;
mac | cage) choose --loopback="$LOOPBACK" ;;
*) fail "LOOPBACK must be mac or cage" ;;
esac
: "${meeting:=--loopback=mac}"
quick=
! is_on QUICK "${QUICK-}" || quick=--quick

if [ -n "${PCI-}" ]; then
    address=${ADDRESS-}
    no_cable=
    case $meeting in
    --loopback=*) [ -n "$address${CONFIG-}" ] || address=169.254.0.1/16 ;;
    *) [ -n "$address${CONFIG-}" ] || fail "two hosts need an address each; give ADDRESS=10.0.0.1/24, say" ;;
    esac
    [ "$meeting" != --loopback=mac ] || no_cable=--no-cable
    slow_slot=
    ! is_on SLOW_SLOT "${SLOW_SLOT-}" || slow_slot=--slow-slot
    step doctor --pci="$PCI" --card ${no_cable:+"$no_cable"} ${slow_slot:+"$slow_slot"}
    start_agent
elif ! viaduct info >/dev/null; then
    fail "no agent answers; start one, or name a bound card with PCI=01:00.0, say"
fi

step info
step selftest "$meeting" ${quick:+"$quick"}
step bench latency "$meeting" ${quick:+--size=8}
step bench bandwidth "$meeting" ${quick:+--size=64}
step bench rate "$meeting" ${quick:+--size=8}
step stats
printf '\ntest-hw: all passed\n'
