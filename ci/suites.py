"""Builds every test suite, and runs them side by side. This is the body of `make test`.

Cargo runs one suite at a time, and many of ours leave a core idle. So the suites that wait on real
processes and real time take turns, and the others use what they leave, at a lower priority.
"""

import json
import shlex
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass

CARGO_TEST = ("cargo", "test", "--locked", "--workspace", "--no-fail-fast")

# Their programs have time-outs on the wall clock.
REAL_TIME = ("guest", "quick", "launch", "c_abi", "fabric", "scripts")

# The longest of the others start first, so that none is left to run alone at the end.
LONGEST = ("system", "blocks", "lint", "lints", "judges", "proofs", "boards")

# With two, one fills the gaps of the other.
BACKGROUND_SUITES = 2


@dataclass(frozen=True)
class Suite:
    name: str
    command: Sequence[str]


@dataclass(frozen=True)
class Outcome:
    suite: Suite
    passed: bool
    output: str
    seconds: float


def slow_targets() -> list[str]:
    """The test targets that a plain `cargo test` leaves out, as they have `test = false`."""
    command = ["cargo", "metadata", "--locked", "--no-deps", "--format-version=1"]
    packages = json.loads(subprocess.check_output(command))["packages"]
    targets = (target for package in packages for target in package["targets"])
    return sorted({it["name"] for it in targets if it["kind"] == ["test"] and not it["test"]})


def all_suites() -> list[Suite]:
    return [
        Suite("lint", ["make", "--no-print-directory", "lint"]),
        Suite("quick", CARGO_TEST),
        Suite("scripts", [sys.executable, "-m", "unittest", "discover", "-s", "ci/tests"]),
        *(Suite(name, [*CARGO_TEST, "--test", name]) for name in slow_targets()),
    ]


def run(suite: Suite, prefix: Sequence[str]) -> Outcome:
    start = time.monotonic()
    result = subprocess.run(
        [*prefix, *suite.command],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    )
    return Outcome(suite, result.returncode == 0, result.stdout, time.monotonic() - start)


def run_all(suites: Sequence[Suite]) -> bool:
    """Prints each suite's output when it ends, and a table after the last."""
    order = {name: place for place, name in enumerate(REAL_TIME + LONGEST)}
    foreground, background = ThreadPoolExecutor(1), ThreadPoolExecutor(BACKGROUND_SUITES)
    outcomes = []
    try:
        running = [
            foreground.submit(run, suite, [])
            if suite.name in REAL_TIME
            else background.submit(run, suite, ["nice", "-n", "10"])
            for suite in sorted(suites, key=lambda suite: order.get(suite.name, len(order)))
        ]
        for ended in as_completed(running):
            outcomes.append(outcome := ended.result())
            print(f"==== {outcome.suite.name}\n{outcome.output}", flush=True)
    finally:
        # Ctrl-C reaches the suites that run. The others must not start.
        for pool in foreground, background:
            pool.shutdown(wait=False, cancel_futures=True)

    for outcome in sorted(outcomes, key=lambda outcome: not outcome.passed):
        verdict = "ok" if outcome.passed else f"FAILED: {shlex.join(outcome.suite.command)}"
        print(f"{outcome.suite.name:<10} {outcome.seconds:4.0f} s  {verdict}")
    return all(outcome.passed for outcome in outcomes)


def prepare() -> bool:
    """Builds the tests, while the guests' files come over the network."""
    with subprocess.Popen(["ci/guest/fetch.sh"]) as fetch:
        builds = [*CARGO_TEST, "--no-run"], [*CARGO_TEST, "--no-run", "--test", "*"]
        built = all(subprocess.run(build).returncode == 0 for build in builds)
        return fetch.wait() == 0 and built


if __name__ == "__main__":
    try:
        sys.exit(not (prepare() and run_all(all_suites())))
    except KeyboardInterrupt:
        sys.exit(130)
