name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    env:
      # Warnings fail the build, and each release of clippy has new ones.
      RUSTUP_TOOLCHAIN: 1.95.0
      # Nothing is built twice here, and the disk is small.
      CARGO_INCREMENTAL: 0
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Make room for the build
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet

      # Ubuntu's AppArmor policy leaves a user no privileges in a namespace of their own.
      - name: Allow user namespaces and TAP devices
        run: |
          sudo sysctl --write kernel.apparmor_restrict_unprivileged_userns=0
          sudo modprobe tun
          sudo chmod 666 /dev/net/tun

      - name: Install Rust
        run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --no-self-update --profile minimal --component clippy,rustfmt

      # `make setup` builds actionlint with it.
      - uses: actions/setup-go@v6
        with:
          go-version: stable
          cache: false

      # The build looks a model up by a hash of its Verilog and tools, so an old cache does no harm.
      - name: Keep the crates and the cards' models
        uses: actions/cache@v5
        with:
          path: |
            ~/.cargo/registry/cache
            ~/.cargo/registry/index
            target/model-cache
          key: build-${{ hashFiles('Cargo.lock', 'abi/**', 'hw/**', 'fpga-boards/**', 'sim/build.rs', 'sim/build/**', 'sim/src/model/**', 'sim/src/probes/**') }}
          restore-keys: build-

      - name: Keep the guest's kernel and QEMU
        uses: actions/cache@v5
        with:
          path: target/guest
          key: guest-${{ hashFiles('ci/guest/fetch.sh') }}

      # This takes Ubuntu's debian-archive-keyring too, to check what it fetches for the guest.
      - name: Install the tools
        run: make setup

      - name: Lint and test
        run: make test
