#!/usr/bin/env bash
# Runs the block tests whose names contain the argument.
set -euo pipefail

blocks=(cargo test -p viaduct-hw-tests --no-default-features --test blocks --)
names=$("${blocks[@]}" --list --format terse)
if [[ $names != *"$1"* ]]; then
    modules=$(cut -d : -f 1 <<<"$names" | uniq | paste -s -d ' ')
    echo "block: no test has '$1' in its name; set BLOCK to one of: $modules" >&2
    exit 1
fi
exec "${blocks[@]}" "$1"
