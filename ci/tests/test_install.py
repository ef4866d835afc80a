"""`make install`, and a C program built outside the checkout from what it installs."""

import os
import shlex
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).parents[2]

FILES = [
    "bin/viaduct",
    "include/vipl.h",
    "include/vipl_ext.h",
    "lib/libfabric/libviaduct-fi.so",
    "lib/libvipl.a",
    "lib/libvipl.so",
    "lib/pkgconfig/vipl.pc",
    "lib/systemd/system/viaduct-agent@.service",
    "lib/sysusers.d/viaduct.conf",
    "lib/udev/rules.d/70-viaduct.rules",
    "share/bash-completion/completions/viaduct",
    "share/fish/vendor_completions.d/viaduct.fish",
    "share/man/man1/viaduct.1",
    "share/viaduct/agent.toml",
    "share/zsh/site-functions/_viaduct",
]

# Long enough for a first build. It only keeps a hang from going unnoticed.
TIMEOUT_SECONDS = 1800


def run(*command, directory=ROOT, **variables):
    environment = {name: it for name, it in os.environ.items() if name != "LD_LIBRARY_PATH"}
    return subprocess.run(
        command,
        cwd=directory,
        env=environment | variables,
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
    )


def install(prefix, stage=""):
    return run("make", "-s", "install", "PROFILE=dev", f"PREFIX={prefix}", f"DESTDIR={stage}")


class InstallTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.scratch = Path(scratch.name)

    def succeed(self, result):
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        return result.stdout

    def flags(self, prefix, *options):
        search = str(prefix / "lib/pkgconfig")
        result = run("pkg-config", "--cflags", "--libs", *options, "vipl", PKG_CONFIG_PATH=search)
        return shlex.split(self.succeed(result))

    def build_and_run(self, prefix, flags):
        shutil.copy(ROOT / "examples/pingpong.c", self.scratch)
        self.succeed(run("cc", "pingpong.c", *flags, "-o", "pingpong", directory=self.scratch))
        command = [prefix / "bin/viaduct", "run", "-n", "2", "--", "./pingpong"]
        self.assertIn("round trips", self.succeed(run(*command, directory=self.scratch)))

    def test_programs_find_the_shared_library_and_the_provider_under_an_awkward_prefix(self):
        prefix = self.scratch / "Ada's tools #2"
        self.succeed(install(prefix))
        self.build_and_run(prefix, self.flags(prefix))
        self.assertIn(str(prefix), self.succeed(run("ldd", self.scratch / "pingpong")))
        for launcher in ["run", "mpirun"]:
            command = [prefix / "bin/viaduct", launcher, "-n", "1", "fi_info", "-p", "viaduct"]
            self.assertIn("provider: viaduct\n", self.succeed(run(*command)))

    def test_a_program_can_link_the_static_library(self):
        prefix = self.scratch / "prefix"
        self.succeed(install(prefix))
        (prefix / "lib/libvipl.so").unlink()
        self.build_and_run(prefix, self.flags(prefix, "--static"))

    def test_destdir_stages_the_files_and_is_not_named_in_them(self):
        prefix, stage = self.scratch / "final", self.scratch / "stage"
        self.succeed(install(prefix, stage))
        staged = Path(f"{stage}{prefix}")
        files = sorted(path for path in stage.rglob("*") if path.is_file())
        pages = list(staged.glob("share/man/man1/viaduct-*.1"))
        self.assertIn(staged / "share/man/man1/viaduct-board-flash.1", pages)
        self.assertEqual(files, sorted([staged / name for name in FILES] + pages))
        self.assertIn(f"-Wl,-rpath,{prefix}/lib", self.flags(staged))
        unit = (staged / "lib/systemd/system/viaduct-agent@.service").read_text()
        self.assertIn(f'\nExecStart="{prefix}/bin/viaduct" agent ', unit)
        self.assertFalse(prefix.exists())

    def test_a_prefix_that_cannot_serve_is_refused_before_the_build(self):
        (self.scratch / "file").touch()
        for name in ["file", "a:b", "$(HOME)"]:
            result = install(self.scratch / name)
            self.assertNotEqual(result.returncode, 0)
            self.assertRegex(result.stderr, r"^install: .*choose another PREFIX.*\nmake.*\n$")
        self.assertEqual(os.listdir(self.scratch), ["file"])

    def test_installing_after_the_tests_compiles_nothing_again(self):
        def crates(*selection):
            tree = ["cargo", "tree", "--locked", "--prefix=none", "--format={p} [{f}]", *selection]
            return set(self.succeed(run(*tree)).replace(" (*)", "").splitlines())

        tested = crates("--workspace", "--edges=normal,build,dev")
        for packages in [["viaduct-cli"], ["viaduct-cli", "vipl", "viaduct-fabric"]]:
            built = crates("--edges=normal,build", *(f"--package={name}" for name in packages))
            advice = "the tests give these other features: ask for the same in cli/Cargo.toml"
            self.assertEqual(built - tested, set(), advice)
