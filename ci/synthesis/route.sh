#!/usr/bin/env bash
# Usage: route.sh DIRECTORY PYTHON MODULE
# Places and routes one block of a card with small tables or, if MODULE is empty, the usual ones.
set -euo pipefail

directory=$1 python=$2 module=$3
blocks=(
    send.requester receive.receiver adapter.transmitter send.completer
    receive.sequencer receive.lookahead receive.pools receive.responder send.scheduler shaper tpt
    adapter.receiver
)
[[ -z $module ]] || blocks=("$module")

mkdir -p "$directory"
cargo run --locked --example small >"$directory/card.v"
echo "route: starting; each block takes up to a few minutes"
exec "$python" "${BASH_SOURCE[0]%/*}/route.py" --keep "$directory" "$directory/card.v" \
    "${blocks[@]/#/viaduct.}"
