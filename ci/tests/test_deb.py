"""`make dist`. The package is unpacked, and tried with the checkout and Verilator covered up."""

import gzip
import hashlib
import os
import re
import shlex
import shutil
import tempfile
import unittest
from pathlib import Path

from test_install import ROOT, run

# Has bash complete the words that it is given.
BASH = """
source "$1"; shift
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
_viaduct viaduct "${@: -1}" "${@: -2:1}"
printf '%s\\n' "${COMPREPLY[@]}"
"""

# zsh completes only on a terminal. This types a line and a tab, and prints what is offered.
ZSH = r"""
zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell "fpath=(${(q)1} \$fpath); autoload compinit; compinit -u -D"
zpty -w shell 'compadd() { local -a w; builtin compadd -O w "$@"; print -rl -- $w >>offered; \
    builtin compadd "$@" }; comppostfuncs=(exit)'
zpty -w shell "$2"$'\t'
while zpty -r shell line; do :; done
cat offered
"""


def succeed(*command, **options):
    result = run(*command, **options)
    if result.returncode != 0:
        raise AssertionError(f"{command} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


class DebTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.package = succeed("make", "-s", "dist", "PROFILE=dev").splitlines()[-1]
        unpacked = tempfile.TemporaryDirectory()
        cls.addClassCleanup(unpacked.cleanup)
        cls.root = Path(unpacked.name).resolve()
        succeed("dpkg-deb", "--raw-extract", cls.package, cls.root)
        cls.viaduct = cls.root / "usr/bin/viaduct"
        cls.share = cls.root / "usr/share"
        (cls.libraries,) = [it.parent for it in cls.root.glob("usr/lib/*/libvipl.so")]

    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.scratch = Path(scratch.name)

    def installed(self, *command, expect=succeed):
        return expect(ROOT / "ci/without-source.sh", *command, directory=self.scratch)

    def flags(self, *options):
        search = str(self.libraries / "pkgconfig")
        command = ["pkg-config", "--cflags", "--libs", *options, "vipl"]
        return shlex.split(succeed(*command, PKG_CONFIG_LIBDIR=search))

    def build_example(self, *libraries):
        example = self.share / "doc/viaduct/examples/pingpong.c"
        flags = [f"-I{self.root}/usr/include", f"-L{self.libraries}", *libraries]
        self.installed("cc", example, *flags, "-o", "pingpong")

    def commands(self, *words):
        """The words of each command, with its help, as `--help` leads to them."""
        text = succeed(self.viaduct, *words, "--help")
        yield words, text
        listed = re.search(r"^Commands:\n((?:  .*\n)+)", text, re.MULTILINE)
        for name in re.findall(r"^  (\S+)", listed[1] if listed else "", re.MULTILINE):
            if name != "help":
                yield from self.commands(*words, name)

    def test_the_checkout_and_verilator_are_out_of_reach(self):
        for command in [["verilator", "--version"], ["cat", ROOT / "Cargo.toml"]]:
            succeed(*command)
            self.assertNotEqual(self.installed(*command, expect=run).returncode, 0)

    def test_the_selftest_passes(self):
        report = self.installed(self.viaduct, "selftest", "call/VipPost")
        self.assertRegex(report, r"\b2 passed")

    def test_an_example_runs_with_the_shared_library_and_names_no_path(self):
        self.assertEqual(self.flags(), ["-lvipl"])
        self.build_example(*self.flags())
        self.assertIn("[libvipl.so]", succeed("readelf", "-d", self.scratch / "pingpong"))
        command = ["env", f"LD_LIBRARY_PATH={self.libraries}", self.viaduct, "run", "./pingpong"]
        self.assertIn("round trips", self.installed(*command))

    def test_an_example_runs_with_the_static_library(self):
        self.build_example(*(it.replace("-lvipl", "-l:libvipl.a") for it in self.flags("--static")))
        self.assertIn("round trips", self.installed(self.viaduct, "run", "./pingpong"))

    def test_the_provider_is_where_both_libfabric_and_the_command_look(self):
        default = re.search(r"\(default: /(.*)\)", succeed("fi_info", "-g", "PROVIDER_PATH"))[1]
        self.assertTrue((self.root / default / "libviaduct-fi.so").is_file(), default)
        offers = self.installed(self.viaduct, "mpirun", "-n", "1", "fi_info", "-p", "viaduct")
        self.assertIn("provider: viaduct\n", offers)

    def test_the_command_alone_says_where_to_get_the_provider(self):
        (self.scratch / "bin").mkdir()
        alone = shutil.copy(self.viaduct, self.scratch / "bin")
        result = self.installed(alone, "mpirun", "true", expect=run)
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr, "^viaduct: .*provider is missing.*`cargo install`.*\n$")

    def test_each_command_has_a_manual_page_with_all_its_options(self):
        folder = self.share / "man/man1"
        pages = {"-".join(["viaduct", *words]) + ".1.gz": text for words, text in self.commands()}
        self.assertEqual(set(os.listdir(folder)), set(pages))
        for page, text in pages.items():
            source = gzip.decompress((folder / page).read_bytes()).decode().replace("\\-", "-")
            for option in re.findall(r"^ +(?:-\w, )?(--[\w-]+)", text, re.MULTILINE):
                self.assertIn(f"\\fB{option}\\fR", source, page)
        for page, text in [("viaduct", "EXIT STATUS"), ("viaduct-bench", "[OPTIONS] <NAME>")]:
            command = ["man", "--warnings", "--manpath", folder.parent, page]
            result = run(*command, LC_ALL="C.UTF-8", MANWIDTH="100")
            self.assertEqual((result.returncode, result.stderr), (0, ""))
            self.assertRegex(result.stdout, rf"^{page.upper()}\(1\) +Viaduct Manual ")
            self.assertIn(text, result.stdout)

    def complete(self, shell, line):
        if shell == "bash":
            script = self.share / "bash-completion/completions/viaduct"
            command = ["bash", "-c", BASH, "bash", script, *line.split(" ")]
        elif shell == "zsh":
            command = ["zsh", "-f", "-c", ZSH, "zsh", self.share / "zsh/vendor-completions", line]
        else:
            script = self.share / "fish/vendor_completions.d/viaduct.fish"
            ask = "source $argv[1]; complete --do-complete $argv[2]"
            command = ["fish", "--no-config", "-c", ask, script, line]
        folder = tempfile.mkdtemp(dir=self.scratch)
        path = f"{self.viaduct.parent}:{os.environ['PATH']}"
        offers = succeed(*command, directory=folder, HOME=folder, PATH=path, TERM="vt100")
        return {offer.split("\t")[0] for offer in offers.splitlines() if offer}

    def test_each_shell_completes_commands_options_and_values_but_nothing_hidden(self):
        for shell in ["bash", "zsh", "fish"]:
            for line, words in [
                ("viaduct be", {"bench"}),
                ("viaduct board flash --write", {"--write-flash"}),
                ("viaduct run --board ", {"u50", "as02mc04"}),
            ]:
                with self.subTest(shell=shell, line=line):
                    self.assertEqual(self.complete(shell, line), words)

    def test_the_generators_report_what_they_cannot_write(self):
        (self.scratch / "file").touch()
        for line in ['"$0" manual -o file', '"$0" completions zsh >/dev/full']:
            result = run("sh", "-c", line, self.viaduct, directory=self.scratch)
            self.assertEqual(result.returncode, 1)
            self.assertRegex(result.stderr, "^viaduct: cannot .*\n$")

    def test_the_control_files_describe_the_contents(self):
        version, depends = [
            succeed("dpkg-deb", "--field", self.package, name) for name in ["Version", "Depends"]
        ]
        self.assertEqual(succeed(self.viaduct, "--version"), "viaduct " + version.replace("~", "-"))
        self.assertRegex(depends, r"libc6 \(>= .*libstdc\+\+6 .*zlib1g ")
        self.assertNotIn("verilator", depends)
        for line in succeed("dpkg-deb", "--contents", self.package).splitlines():
            self.assertRegex(line, r"^([d-]rwxr-xr-x|-rw-r--r--) root/root .* \./(usr/.*)?$")
        files = [it for it in (self.root / "usr").rglob("*") if it.is_file()]
        sums = {
            f"{hashlib.md5(it.read_bytes()).hexdigest()}  {it.relative_to(self.root)}"
            for it in files
        }
        self.assertEqual(set((self.root / "DEBIAN/md5sums").read_text().splitlines()), sums)

    def test_the_documents_come_with_all_notices(self):
        doc = self.share / "doc/viaduct"
        for name in ["README.md", "docs/install.md", "docs/plots/latency.svg"]:
            self.assertEqual((doc / name).read_bytes(), (ROOT / name).read_bytes())
        self.assertIn((ROOT / "LICENSE-MIT").read_text(), (doc / "copyright").read_text())
        notices = gzip.decompress((doc / "third-party-licences.gz").read_bytes()).decode()
        for name in ["\nclap v", "\nrust-hdl-core v", "\nVerilator's verilated.cpp\n"]:
            self.assertIn(name, notices)

    def test_dpkg_makes_the_user_and_a_purge_keeps_settings_and_profiles(self):
        def dpkg(*action):
            command = ["unshare", "--user", "--map-root-user", "dpkg", f"--root={self.scratch}"]
            succeed(
                *command, "--log=/dev/null", "--force-bad-path,depends,script-chrootless", *action
            )

        kept = [self.scratch / it / "viaduct/mine.toml" for it in ["etc", "var/lib"]]
        for file in kept:
            file.parent.mkdir(parents=True)
            file.write_text("mine")
        dpkg("--install", self.package)
        unit = (self.scratch / "usr/lib/systemd/system/viaduct-agent@.service").read_text()
        self.assertIn('\nExecStart="/usr/bin/viaduct" agent ', unit)
        dpkg("--purge", "viaduct")
        self.assertFalse((self.scratch / "usr").exists())
        self.assertRegex((self.scratch / "etc/passwd").read_text(), "^viaduct:")
        self.assertEqual([file.read_text() for file in kept], ["mine", "mine"])

    def test_under_systemd_only_a_removal_stops_the_agents(self):
        for tool in ["systemctl", "systemd-sysusers", "deb-systemd-invoke"]:
            (self.scratch / tool).write_text(f'#!/bin/sh\necho "{tool} $*"\n')
            (self.scratch / tool).chmod(0o755)

        def calls(script, *arguments):
            boot = 'mount -n -t tmpfs none /run && mkdir -p /run/systemd/system && PATH=$PWD "$@"'
            return self.installed("sh", "-c", boot, "sh", self.root / "DEBIAN" / script, *arguments)

        upgrade = calls("prerm", "upgrade", "9") + calls("postrm", "upgrade", "9")
        upgrade += calls("postinst", "configure", "0")
        self.assertIn("\nsystemctl daemon-reload\n", upgrade)
        self.assertIn("When the cards are idle, run:\n    systemctl restart", upgrade)
        self.assertNotRegex(upgrade, r"(?m)^(systemctl|deb-systemd-invoke) .*(start|stop|enable)")
        removal = calls("prerm", "remove") + calls("postrm", "remove")
        expected = "deb-systemd-invoke stop viaduct-agent@*.service\nsystemctl daemon-reload\n"
        self.assertEqual(removal, expected)
