"""A Jetson's processor under qemu-user, with the Python libraries of its image."""

import asyncio
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import rattler
from pin_images import ROOT, pinned_file
from uv import find_uv_bin

FOLDER = Path(sys.prefix, "arm")
_PYTHON = FOLDER / "python"
_ARM_V8 = "fp asimd evtstrm aes pmull sha1 sha2 crc32"


@dataclass(frozen=True)
class EmulatedJetson:
    image: str
    qemu_cpu: str
    cpu_part: str
    features: str
    cores: int
    offline: range

    @property
    def folder(self) -> Path:
        return FOLDER / self.image

    def install(self) -> None:
        if not (_PYTHON / "bin/python3.10").exists():
            asyncio.run(_install_python())
        pins = pinned_file(self.image).read_text().splitlines()[1:]
        install_wheels(self.folder / "libraries", [pin for pin in pins if not pin.startswith("cupy")])
        self._write_root()

    def python(self, *first_paths: Path) -> list[str]:
        """The command that starts its Python. `first_paths` hide the image's libraries."""
        paths = *first_paths, ROOT / "wa_rectify", ROOT / "wa_stitch", self.folder / "libraries"
        variables = {
            "PYTHONPATH": os.pathsep.join(map(str, paths)),
            "LD_LIBRARY_PATH": _PYTHON / "lib",
            "NUMBA_CACHE_DIR": self.folder / "numba",
            "PYTHONPYCACHEPREFIX": FOLDER / "bytecode",
        }
        cpu = f"{self.qemu_cpu},midr=0x410f{self.cpu_part}1"
        command = ["qemu-aarch64", "-cpu", cpu, "-L", str(self.folder / "root")]
        for name, value in variables.items():
            command += ["-E", f"{name}={value}"]
        return [*command, str(_PYTHON / "bin/python3.10"), "-s"]

    def _write_root(self) -> None:
        """qemu looks for each file here before it takes the host's."""
        root, cpus = self.folder / "root", "sys/devices/system/cpu"
        online = [core for core in range(self.cores) if core not in self.offline]
        # From 8.2 on, qemu writes /proc/cpuinfo itself, with the host's cores. One more must stay offline.
        present = max(self.cores, (os.cpu_count() or 0) + 1)
        files = {f"{cpus}/{name}": f"0-{present - 1}" for name in ("possible", "present")}
        files |= {f"{cpus}/online": ",".join(map(str, online)), f"{cpus}/kernel_max": "255"}
        for core in range(present):
            # Linux keeps an offline core's cpufreq. ONNX Runtime takes the fastest cores first, so it
            # meets a core number that is above the count of online cores.
            files[f"{cpus}/cpu{core}/cpufreq/cpuinfo_max_freq"] = str(2_000_000 + core)
            # Empty, to hide the host's.
            files[f"{cpus}/cpu{core}/topology/physical_package_id"] = ""
        files["proc/cpuinfo"] = "\n".join(
            f"processor\t: {core}\nFeatures\t: {self.features}\nCPU implementer\t: 0x41\n"
            f"CPU architecture: 8\nCPU variant\t: 0x0\nCPU part\t: 0x{self.cpu_part}\nCPU revision\t: 1\n"
            for core in online
        )
        shutil.rmtree(root, ignore_errors=True)
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(f"{text}\n")
        for name in ("lib", "lib64"):
            (root / name).symlink_to(_PYTHON / "aarch64-conda-linux-gnu/sysroot/lib64")


BOARDS = {
    # With its two Denver cores off.
    "tx2nx": EmulatedJetson("tx2nx", "cortex-a57", "d07", _ARM_V8, 6, range(1, 3)),
    # An AGX Orin in its 30 W mode. qemu's nearest to the Cortex-A78AE is the A76.
    "orin": EmulatedJetson(
        "orin", "cortex-a76", "d42", f"{_ARM_V8} atomics fphp asimdhp asimdrdm asimddp", 12, range(8, 12)
    ),
}


def install_wheels(folder: Path, pins: list[str]) -> None:
    command = [
        find_uv_bin(),
        "pip",
        "install",
        "--system-certs",
        "--quiet",
        "--no-deps",
        "--only-binary=:all:",
    ]
    command += [f"--python={sys.executable}", "--python-version=3.10"]
    subprocess.run(
        [*command, "--python-platform=aarch64-manylinux_2_34", f"--target={folder}", *pins], check=True
    )


async def _install_python() -> None:
    platform = "linux-aarch64"
    specs = ["python=3.10", f"sysroot_{platform}=2.34", "libstdcxx"]
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        platforms=[platform, "noarch"],
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, _PYTHON, show_progress=False)
