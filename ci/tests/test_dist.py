"""The files of dist/. systemd's tools judge their own, and the udev rules get a made-up sysfs."""

import fnmatch
import os
import re
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).parents[2]
DIST = ROOT / "dist"

# A key, its attribute, an operator and a value, as udev(7) writes them.
PAIR = re.compile(r'\s*([A-Z]+)(?:\{(\w+)\})?(==|!=|\+=|=)"([^"]*)"\s*(?:,|$)')


def constant(name: str) -> int:
    source = (ROOT / "abi/src/registers.rs").read_text()
    (digits,) = re.findall(rf"\b{name}: u16 = (\w+);", source)
    return int(digits, 0)


def rules() -> list[list[tuple[str, ...]]]:
    lines = (DIST / "70-viaduct.rules").read_text().replace("\\\n", "").splitlines()
    lines = [line for line in lines if line and not line.startswith("#")]
    assert not any(PAIR.sub("", line) for line in lines), "a rule is malformed"
    return [PAIR.findall(line) for line in lines]


class Scratch(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.root = Path(scratch.name)

    def write(self, name: str, text: str) -> Path:
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path


class SystemdTest(Scratch):
    def complaints(self, unit: str) -> str:
        """What systemd says of an instance, where there is the command and no other unit."""
        program = self.write("viaduct", "")
        program.chmod(0o755)
        self.write("sysinit.target", "[Unit]\n")
        self.write("viaduct-agent@.service", unit.replace("/usr/bin/viaduct", str(program)))
        # This tool takes a colon, as a PCI address has, for the start of an alias.
        command = ["systemd-analyze", "verify", "--man=no", "viaduct-agent@card.service"]
        environment = os.environ | {"SYSTEMD_UNIT_PATH": str(self.root)}
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
        return result.stdout + result.stderr + (result.returncode != 0) * "failed"

    def test_systemd_accepts_the_unit_and_would_not_accept_a_spoilt_one(self) -> None:
        unit = (DIST / "viaduct-agent@.service").read_text()
        self.assertEqual(self.complaints(unit), "")
        self.assertIn("LimitMemlock", self.complaints(unit.replace("MEMLOCK", "Memlock")))

    def test_sysusers_makes_the_user_and_the_group_that_the_other_files_name(self) -> None:
        self.write("etc/passwd", "")
        self.write("usr/lib/sysusers.d/viaduct.conf", (DIST / "viaduct.conf").read_text())
        command = ["systemd-sysusers", f"--root={self.root}"]
        subprocess.run(command, check=True, capture_output=True)
        text = "".join(path.read_text() for path in DIST.iterdir() if path.is_file())
        for pattern, file in [("User=", "passwd"), ('Group=|GROUP="|--group ', "group")]:
            made = (self.root / "etc" / file).read_text().split(":")[0]
            self.assertEqual(set(re.findall(rf"(?:{pattern})(\w+)", text)), {made})


class UdevTest(Scratch):
    def add_device(self, address: str, vendor: int, device: int, group: int) -> None:
        folder = f"bus/pci/devices/{address}"
        self.write(f"{folder}/vendor", f"{vendor:#06x}\n")
        self.write(f"{folder}/device", f"{device:#06x}\n")
        self.write(f"{folder}/modalias", f"pci:v{vendor:08X}d{device:08X}sv0sd0bc02sc00i00\n")
        members = self.root / f"kernel/iommu_groups/{group}/devices"
        members.mkdir(parents=True, exist_ok=True)
        (members / address).symlink_to(self.root / folder)

    def run_program(self, line: str, kernel: str) -> bool:
        words = shlex.split(line.replace("%k", kernel).replace("%S", "."))
        return subprocess.run(words, cwd=self.root).returncode == 0

    def event(self, action: str, subsystem: str, kernel: str) -> dict[str, str]:
        """Runs the rules' programs, and gives all else that they assign."""
        facts = {"ACTION": action, "SUBSYSTEM": subsystem, "KERNEL": kernel}
        assigned = {}
        for rule in rules():
            for key, attribute, operator, value in rule:
                if operator in ("==", "!="):
                    if key == "PROGRAM":
                        holds = self.run_program(value, kernel)
                    else:
                        file = self.root / "bus/pci/devices" / kernel / attribute
                        fact = file.read_text().strip() if key == "ATTR" else facts[key]
                        holds = fnmatch.fnmatchcase(fact, value)
                    if holds != (operator == "=="):
                        break
                elif (key, attribute) == ("RUN", ""):
                    self.assertTrue(self.run_program(value, kernel))
                else:
                    assigned[attribute or key] = value
        return assigned

    def setUp(self) -> None:
        super().setUp()
        vendor, device = constant("PCI_VENDOR"), constant("PCI_DEVICE")
        self.add_device("0000:00:01.0", 0x8086, 0x1901, 1)
        self.add_device("0000:01:00.0", vendor, device, 1)
        self.add_device("0000:02:00.0", vendor, 0x1111, 2)
        self.add_device("0000:03:00.0", 0x10EE, device, 11)

    def test_only_a_viaduct_card_is_bound(self) -> None:
        probe = self.write("bus/pci/drivers_probe", "")
        for other in ["0000:00:01.0", "0000:02:00.0", "0000:03:00.0"]:
            self.assertEqual(self.event("add", "pci", other), {})
        # Or it could never be unbound.
        self.assertEqual(self.event("unbind", "pci", "0000:01:00.0"), {})
        self.assertEqual(probe.read_text(), "")
        expected = {"driver_override": "vfio-pci", "builtin": "kmod load vfio-pci"}
        expected["d3cold_allowed"] = "0"
        self.assertEqual(self.event("add", "pci", "0000:01:00.0"), expected)
        self.assertEqual(probe.read_text(), "0000:01:00.0\n")

    def test_the_group_gets_only_the_node_of_a_viaduct_card(self) -> None:
        self.assertEqual(self.event("add", "vfio", "1"), {"GROUP": "viaduct", "MODE": "0660"})
        for other in ["2", "11", "12", "vfio", "noiommu-1"]:
            self.assertEqual(self.event("add", "vfio", other), {})
