#!/usr/bin/env python3
"""Plants each fault of ci/faults.json in a copy of the checkout, and sees whether a test fails.

It exits with 0 only if every fault was caught. docs/faults.md gives the method.
"""

from __future__ import annotations

import argparse
import collections
import contextlib
import fcntl
import json
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
LIST = "ci/faults.json"
TIMEOUT_SECONDS = 300

# Every fault costs a build and only a few tests, so optimising would not pay.
PROFILE = ["--config", "profile.dev.opt-level=0", "--config", "profile.dev.debug=false"]


class Problem(Exception):
    """Something that leaves open whether a fault is caught."""


@dataclass
class Fault:
    name: str
    breaks: str
    file: str
    old: str
    new: str
    suite: str
    # Each picks the suite's tests that have it in their name.
    tests: list[str]

    def planted_in(self, root: Path) -> bytes:
        """What its file under `root` would hold with the fault."""
        path = root / self.file
        if Path(self.file).is_absolute() or ".." in Path(self.file).parts:
            raise Problem(f"{self.file} must be a path within the checkout")
        text = path.read_bytes() if path.is_file() else b""
        count = text.count(self.old.encode())
        if count != 1:
            raise Problem(
                f"{self.old!r} occurs {count} times in {self.file}, and must occur once. "
                f"In {LIST}, change the `file`, `old` and `new` of {self.name} to make the same "
                f"slip in today's code, and run `make faults FAULT={self.name}`"
            )
        return text.replace(self.old.encode(), self.new.encode())


def load(path: Path) -> tuple[dict[str, list[str]], list[Fault]]:
    """The arguments with which `cargo test` builds each suite, and the faults."""
    try:
        data = json.loads(path.read_bytes())
        suites, faults = data["suites"], [Fault(**fields) for fields in data["faults"]]
    except KeyError as error:
        raise Problem(f"{path} lacks {error}") from error
    except (OSError, TypeError, ValueError) as error:
        raise Problem(f"cannot read {path}: {error}") from error
    for fault in faults:
        if fault.suite not in suites:
            raise Problem(f"the suite of {fault.name} must be one of: {', '.join(suites)}")
        if not isinstance(fault.tests, list) or not fault.tests:
            raise Problem(f"the tests of {fault.name} must be a list of one name or more")
        if sum(other.name == fault.name for other in faults) > 1:
            raise Problem(f"several faults are named {fault.name}")
    return suites, faults


def output_of(command: list[str], folder: Path) -> str:
    result = subprocess.run(command, cwd=folder, capture_output=True)
    if result.returncode != 0:
        raise Problem(f"`{' '.join(command)}` failed:\n{result.stderr.decode(errors='replace')}")
    return os.fsdecode(result.stdout)


class Copy:
    """The checkout's files, with build output of their own, so that no fault reaches the user's."""

    def __init__(self, folder: Path) -> None:
        self.tree = folder / "tree"
        self.target = folder / "target"
        self.logs = folder / "logs"

    def refresh(self, target: Path) -> None:
        """Writes only what differs, so Cargo rebuilds only that. A fault left behind goes too."""
        listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
        sources = (CHECKOUT / name for name in output_of(listing, CHECKOUT).split("\0"))
        wanted = {
            self.tree / source.relative_to(CHECKOUT): source
            for source in sources
            if source.is_file() and not source.is_relative_to(target)
        }
        # Backwards, so that each folder comes after what it holds.
        for path in sorted(self.tree.rglob("*"), reverse=True):
            if not path.is_dir() and path not in wanted:
                path.unlink()
            elif path.is_dir() and not any(path.iterdir()):
                path.rmdir()
        for path, source in wanted.items():
            if not path.exists() or path.read_bytes() != source.read_bytes():
                path.parent.mkdir(parents=True, exist_ok=True)
                # Its time must be the present. With the source's, Cargo might keep a faulty build.
                shutil.copy(source, path)
        self.logs.mkdir(exist_ok=True)

    @contextlib.contextmanager
    def with_fault(self, fault: Fault) -> Iterator[None]:
        faulty, path = fault.planted_in(self.tree), self.tree / fault.file
        sound = path.read_bytes()
        try:
            path.write_bytes(faulty)
            yield
        finally:
            path.write_bytes(sound)

    def build(self, arguments: list[str]) -> Suite:
        command = ["cargo", "test", "--locked", "--no-run", "--target-dir", str(self.target)]
        command += ["--message-format=json-render-diagnostics", *PROFILE, *arguments]
        messages = map(json.loads, output_of(command, self.tree).splitlines())
        built = [each for each in messages if each.get("executable") and each["profile"]["test"]]
        if len(built) != 1:
            raise Problem(f"`{' '.join(arguments)}` builds {len(built)} test programs, not one")
        return Suite(built[0]["executable"], Path(built[0]["manifest_path"]).parent)


@dataclass
class Suite:
    """A test program, and the folder in which Cargo would run it."""

    program: str
    folder: Path

    def select(self, filters: list[str]) -> list[str]:
        """The tests that the filters pick, in their order. An ignored test would only pass."""

        def listed(*options: str) -> list[str]:
            text = output_of([self.program, "--list", "--format=terse", *options], self.folder)
            return [line.removesuffix(": test") for line in text.splitlines()]

        ignored = listed("--ignored")
        tests = [test for test in listed() if test not in ignored]
        for text in filters:
            if not any(text in test for test in tests):
                raise Problem(f"no test has {text!r} in its name; mend `tests` in {LIST}")
        return list(dict.fromkeys(test for text in filters for test in tests if text in test))

    def first_failure(self, tests: list[str], log: Path, timeout: float) -> str | None:
        """Gives each test a process of its own, so that a crash or a hang has a name too."""
        for test in tests:
            with log.open("wb") as output:
                process = subprocess.Popen(
                    [self.program, "--exact", test, "--nocapture"],
                    cwd=self.folder,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                )
            try:
                if process.wait(timeout) != 0:
                    return test
            except subprocess.TimeoutExpired:
                return f"{test} (still running after {timeout:g} s)"
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
                    process.wait()
        return None


def trial(
    copy: Copy, arguments: list[str], faults: list[Fault], timeout: float
) -> Iterator[tuple[str, Fault, str]]:
    """Gives the verdict on each fault of one suite, with its reason."""
    # All the runs without a fault come first, as they share one build.
    suite = copy.build(arguments)
    passed: set[str] = set()
    ready = []
    for fault in faults:
        log = copy.logs / f"{fault.name}.log"
        try:
            fault.planted_in(copy.tree)
            tests = suite.select(fault.tests)
            untried = [test for test in tests if test not in passed]
            if failure := suite.first_failure(untried, log, timeout):
                raise Problem(f"{failure} fails without the fault; see {log}")
            passed.update(tests)
            ready.append((fault, tests, log))
        except Problem as problem:
            yield "error", fault, str(problem)

    for fault, tests, log in ready:
        try:
            with copy.with_fault(fault):
                failure = copy.build(arguments).first_failure(tests, log, timeout)
        except Problem as problem:
            yield "error", fault, str(problem)
            continue
        if failure:
            yield "caught", fault, failure
        else:
            yield "survived", fault, f"its tests pass although {fault.breaks}"


def run(name: str, timeout: float) -> bool:
    suites, known = load(CHECKOUT / LIST)
    faults = [fault for fault in known if name in fault.name]
    if not faults:
        names = " ".join(fault.name for fault in known)
        raise Problem(f"no fault has {name!r} in its name; there are: {names}")

    target = Path(os.environ.get("CARGO_TARGET_DIR") or CHECKOUT / "target").resolve()
    # The card's model takes minutes to build, and is kept by a hash of its Verilog.
    os.environ.setdefault("VIADUCT_MODEL_CACHE", str(target / "model-cache"))
    folder = target / "faults"
    folder.mkdir(parents=True, exist_ok=True)
    counts: collections.Counter[str] = collections.Counter()
    with (folder / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Problem(f"another run is using {folder}; wait for it to end") from None
        copy = Copy(folder)
        copy.refresh(target)
        for suite in dict.fromkeys(fault.suite for fault in faults):
            chosen = [fault for fault in faults if fault.suite == suite]
            print(f"faults: building and running `{suite}` without a fault", file=sys.stderr)
            for verdict, fault, reason in trial(copy, suites[suite], chosen, timeout):
                counts[verdict] += 1
                print(f"{verdict:8} {fault.name}: {reason}", flush=True)
    print(f"{counts['caught']} caught, {counts['survived']} survived, {counts['error']} in error")
    return counts["caught"] == len(faults)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", nargs="?", default="", help="only faults with this in their name")
    parser.add_argument(
        "--timeout",
        type=float,
        default=TIMEOUT_SECONDS,
        metavar="SECONDS",
        help="a test that takes longer has failed (default: %(default)s)",
    )
    arguments = parser.parse_args()
    if not arguments.timeout > 0:
        parser.error("the time-out must be above 0")
    # A test has a session of its own, so it ends only if this program unwinds.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        return 0 if run(arguments.name, arguments.timeout) else 1
    except (OSError, Problem) as problem:
        print(f"faults: {problem}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


if __name__ == "__main__":
    sys.exit(main())
