#!/usr/bin/env bash
# Checks the GitHub workflows, or the given files, with the actionlint that ci/setup.sh found or installed.
set -euo pipefail

root=${BASH_SOURCE[0]%/*}/..
(($#)) || set -- "$root"/.github/workflows/*
PATH=$PATH:${CARGO_TARGET_DIR:-$root/target}/actionlint/bin
exec actionlint "$@"
