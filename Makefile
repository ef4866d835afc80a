# `make help` lists the targets. Each installs the tools that it needs, and no others.

PREFIX ?= ~/.local
PROFILE ?= release
DURATION ?= 600
ifndef CARGO_TARGET_DIR
CARGO_TARGET_DIR := $(CURDIR)/target
endif

# What the user types reaches the recipes in the environment, so that make and the shell leave it be.
$(foreach name,PREFIX DESTDIR PROFILE BLOCK BOARD MODULE CARGO_TARGET_DIR FUZZER DURATION FAULT TESTS \
  PCI ADDRESS CONFIG PEER LISTEN LOOPBACK QUICK SLOW_SLOT, \
  $(eval override $(name) := $$(value $(name))) $(eval export $(name)))

PYTHON := "$$CARGO_TARGET_DIR/venv/bin/python"

.NOTPARALLEL:
.PHONY: help demo install dist test test-hw guest peer lint block bench soak fuzz coverage faults synth route setup

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1|/p' Makefile | awk -F '|' '{ printf "make %-8s %s\n", $$1, $$2 }'

demo: ## Copy a file between two simulated cards, with a C program
	@ci/setup.sh demo
	@PREFIX="$$CARGO_TARGET_DIR/demo" DESTDIR= ci/install.sh --quiet
	@examples/demo.sh "$$CARGO_TARGET_DIR/demo"

install: ## Install the command, the library and the libfabric provider in PREFIX (~/.local); takes DESTDIR and PROFILE
	@ci/setup.sh install
	@ci/install.sh

dist: ## Build a Debian package of all that, with the docs and examples; takes PROFILE
	@ci/setup.sh dist
	@ci/dist.sh

test: ## Run every lint and test
	@ci/setup.sh test
	@$(PYTHON) ci/suites.py

test-hw: ## Run the self-test and benchmarks on a real card: the running agent's, or PCI=ADDRESS
	@ci/setup.sh install
	cargo build --locked --release -p viaduct-cli
	@PATH="$$CARGO_TARGET_DIR/release:$$PATH" ci/test-hw.sh

guest: ## Boot a virtual machine whose card is simulated, and give a shell there
	@ci/setup.sh guest
	cargo build --locked -p viaduct-cli
	@ci/guest/run.sh

peer: ## Boot Linux with Soft-RoCE beside two simulated cards, and give a shell there
	@ci/setup.sh guest
	cargo build --locked -p viaduct-cli
	@ci/guest/peer.sh

lint: ## Run rustfmt, clippy, shellcheck, actionlint, ruff and mypy
	@ci/setup.sh lint
	cargo fmt --all --check
	find . -name target -prune -o -name '*.sh' -exec shellcheck .ci/run {} +
	ci/actionlint.sh
	$(PYTHON) -m ruff format --config ci/pyproject.toml --no-cache --check
	$(PYTHON) -m ruff check --config ci/pyproject.toml --no-cache
	$(PYTHON) -m mypy --config-file ci/pyproject.toml --cache-dir "$$CARGO_TARGET_DIR/mypy" .
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo clippy --locked --workspace --test '*' -- -D warnings

block: ## Run the block tests whose names contain BLOCK, without building the whole card
	@ci/setup.sh block
	@ci/block.sh "$$BLOCK"

bench: ## Record the simulated figures in the docs, and measure the simulator and the host's cost; takes PROFILE
	@ci/setup.sh bench
	cargo test --locked --workspace --profile "$$PROFILE" --test figures -- --record
	@folder=$$PROFILE; [ "$$folder" != dev ] || folder=debug; \
	for name in simulator host-cost; do "$$CARGO_TARGET_DIR/$$folder/viaduct" bench $$name || exit; done

soak: ## Check a million random operations against a model, and then run the other long tests
	@ci/setup.sh soak
	cargo test --locked --workspace --test soak -- --ignored --nocapture a_million_operations
	cargo test --locked --workspace --no-fail-fast --test '*' -- --ignored --nocapture --skip a_million_operations
	cargo test --locked --workspace --release --test host_cost
	cargo test --locked --workspace --release --test bench 8191_peers -- --ignored --nocapture

fuzz: ## Run each fuzzer for DURATION seconds (600); takes a FUZZER such as frames
	@ci/setup.sh install
	@ci/fuzz.sh "$$FUZZER" "$$DURATION"

coverage: ## Measure the line coverage of the RTL; with TESTS, add only those with that in their name
	@ci/setup.sh coverage
	@ci/coverage.sh "$$CARGO_TARGET_DIR/coverage" "$$TESTS"

faults: ## Plant faults one at a time, and check that a test fails for each; takes a FAULT such as agent
	@ci/setup.sh faults
	@ci/faults.py "$$FAULT"

synth: ## Check the area and logic depth of each board's card; takes BOARD, and a MODULE such as tpt
	@ci/setup.sh synth
	@ci/synthesis/synth.sh "$$CARGO_TARGET_DIR/synth" "$$BOARD" "$$MODULE"

route: ## Place and route the engines, scheduler, TPT and MAC on an ECP5; takes a MODULE such as tpt
	@ci/setup.sh route
	@ci/synthesis/route.sh "$$CARGO_TARGET_DIR/route" $(PYTHON) "$$MODULE"

setup: ## Install the tools of every target
	@ci/setup.sh test
	@ci/guest/fetch.sh
