#!/usr/bin/env bash
# Runs one fuzzer, or else each in turn, for a number of seconds.
set -euo pipefail

fuzzers=(frames rings connections socket files)

fail() {
    echo "fuzz: $*" >&2
    exit 1
}

known=${1:+no}
for name in "${fuzzers[@]}"; do
    [[ $1 != "$name" ]] || known=yes
done
[[ $known != no ]] || fail "there is no fuzzer '$1'; set FUZZER to one of: ${fuzzers[*]}"
[[ $2 =~ ^[0-9]{1,9}$ ]] || fail "DURATION cannot be '$2'; give a whole number of seconds"

VIADUCT_FUZZ_SECONDS=$2 exec cargo test --locked --workspace --no-fail-fast --lib --bins --test fuzz \
    -- --nocapture --test-threads=1 "fuzz_$1"
