"""Calibrates and stitches on emulated Jetsons, and compares the results with this machine's."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
from emulated_jetson import BOARDS, FOLDER, EmulatedJetson, install_wheels

from wa_stitch import Rig
from wa_stitch.demo import DemoRig
from wa_stitch.rig.comparison import compare

HOST = FOLDER / "host"
PICTURES = [HOST / "left.png", HOST / "right.png"]
# The machines differ in rounding and in their libraries' versions.
LIMITS = {"rotation, degrees": 0.05, "field of view, degrees": 0.2, "panorama, grey levels": 2}
CRASHING_ONNX_RUNTIME = "onnxruntime==1.23.2"


def calibrate_and_stitch(python: list[str], folder: Path) -> None:
    """Every machine stitches with the host's rig, so that the panoramas can be compared pixel by pixel."""
    wa_stitch = [*python, "-c", "from wa_stitch.cli.main import main; main()"]
    for arguments in (
        ["calibrate", "-o", folder / "rig.yaml"],
        ["run", "--rig", HOST / "rig.yaml", "--device", "cpu", "-o", folder / "panorama.png"],
    ):
        done = subprocess.run([*wa_stitch, *arguments, *PICTURES], capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{done.stdout}{done.stderr}wa-stitch {arguments[0]} ended with {done.returncode}.")


def differences(folder: Path) -> dict[str, float]:
    """The largest of each kind in `LIMITS`."""
    changes = compare(Rig.load(HOST / "rig.yaml"), Rig.load(folder / "rig.yaml"))
    panoramas = [cv2.imread(str(machine / "panorama.png")) for machine in (HOST, folder)]
    largest = (
        max(change.turn_deg for change in changes),
        max(np.ptp(change.fov_deg) for change in changes),
        cv2.absdiff(*panoramas).max(),
    )
    return dict(zip(LIMITS, map(float, largest), strict=True))


def check_offline_cores(board: EmulatedJetson) -> None:
    """A pass means little unless a release that is known to crash on an Orin does so here."""
    install_wheels(FOLDER / "crashing", [CRASHING_ONNX_RUNTIME])
    command = [*board.python(FOLDER / "crashing"), "-c", "import onnxruntime"]
    done = subprocess.run(["prlimit", "--core=0", *command], capture_output=True, text=True)
    if "Assertion" not in done.stderr:
        sys.exit(f"{done.stderr}{CRASHING_ONNX_RUNTIME} did not abort, so this qemu hides the offline cores.")
    print(f"  {CRASHING_ONNX_RUNTIME} aborts here, as it should.")


def emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def passes(board: EmulatedJetson) -> bool:
    print(f"{board.image}: {board.qemu_cpu}, {len(board.offline)} of {board.cores} cores offline", flush=True)
    board.install()
    if board.image == "orin":
        check_offline_cores(board)
    start_s, results = time.monotonic(), emptied(board.folder / "results")
    calibrate_and_stitch(board.python(), results)
    print(f"  It calibrated and stitched in {time.monotonic() - start_s:.0f} s. Largest differences:")
    found = differences(results)
    for name, limit in LIMITS.items():
        print(f"    {name}: {found[name]:.2g}, of {limit} allowed", flush=True)
    return all(found[name] <= limit for name, limit in LIMITS.items())


def main(names: list[str]) -> None:
    if not BOARDS.keys() >= set(names):
        sys.exit(f"The boards are {' and '.join(BOARDS)}.")
    if not shutil.which("qemu-aarch64"):
        sys.exit("This needs qemu. Run: sudo apt install qemu-user")
    emptied(HOST)
    for path, picture in zip(PICTURES, DemoRig((640, 480)).frames(), strict=True):
        cv2.imwrite(str(path), picture)
    calibrate_and_stitch([sys.executable], HOST)
    if failed := [name for name in names if not passes(BOARDS[name])]:
        sys.exit(f"The results of {' and '.join(failed)} differ from this machine's. They are in {FOLDER}.")


if __name__ == "__main__":
    main(sys.argv[1:] or list(BOARDS))
