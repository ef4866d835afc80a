#!/usr/bin/env bash
# Usage: synth.sh DIRECTORY BOARD MODULE
# Synthesizes one board's card top or, side by side, those of all boards. With a MODULE, it
# synthesizes only that block, of the U50 unless BOARD says otherwise. Either may be empty.
set -euo pipefail

directory=$1 module=$3
board=${2:-${module:+u50}}
mkdir -p "$directory"
parts=$(cargo run --locked --example verilog -- "$directory" ${board:+"$board"})

# A job in the background ignores Ctrl-C, so each gets a process group that can be ended.
set -m
jobs=() reports=()
trap 'kill -- "${jobs[@]/#/-}" 2>/dev/null' INT TERM HUP
while read -r name part luts block_rams ultra_rams; do
    echo "synth: starting on $name; a whole card takes some minutes"
    reports+=("$directory/$name.txt")
    {
        printf '\n== %s, on the %s ==\n' "$name" "$part"
        "${BASH_SOURCE[0]%/*}/synth.py" "$directory/$name.v" "viaduct${module:+.$module}" \
            --capacity "$luts" "$block_rams" "$ultra_rams"
    } </dev/null &>"${reports[-1]}" &
    jobs+=($!)
done <<<"$parts"
set +m

status=0
for job in "${jobs[@]}"; do
    wait "$job" || status=1
done
cat "${reports[@]}"
exit "$status"
