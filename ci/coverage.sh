#!/usr/bin/env bash
# Usage: coverage.sh DIRECTORY [FILTER]
# Runs the block tests and the tests of whole cards on instrumented models, and reports the lines of
# Verilog that they miss. With a FILTER, only the tests with that in their name run, and what they
# reach is added to the records of earlier runs.
set -euo pipefail

directory=${1:?name a folder for the records} filter=${2-}
mkdir -p "$directory"
directory=$(realpath -- "$directory")
records=$directory/records
cd "${BASH_SOURCE[0]%/*}/.."

# The figure is for all boards, and for the seed that `make test` has.
unset VIADUCT_BOARDS VIADUCT_SEED
cards=()
boards=$(cargo run --locked --example verilog -- "$directory")
while read -r name _; do
    cards+=("$directory/$name.v")
done <<<"$boards"

# The harness's own tests need random start values, and have no part of a card.
tests=(cargo test --locked --workspace --features viaduct-sim/coverage --no-fail-fast
    --test blocks --test system -- --skip harness::)
if [[ -z $filter ]]; then
    rm -rf "$records"
else
    names=$("${tests[@]}" --list --format terse -- "$filter")
    if [[ -z $names ]]; then
        echo "coverage: no block or system test has '$filter' in its name" >&2
        exit 1
    fi
fi

# Only a run that passes counts.
latest=$directory/latest
rm -rf "$latest"
mkdir -p "$latest" "$records"
if ! VIADUCT_COVERAGE=$latest "${tests[@]}" -- "$filter"; then
    echo "coverage: the tests failed, so nothing that they reached counts" >&2
    exit 1
fi
find "$latest" -name '*.record' -exec mv -t "$records" {} +
ci/coverage.py "$records" "${cards[@]}" | tee "$directory/report.txt"
