"""A long run of the nodes, while cameras drop out and /calibrate is called again and again.

Two RTSP cameras feed the nodes, which stream to RTMP and record. In each minute one camera, or both,
is away for five seconds, and /calibrate is called twice: once while that camera is away. The run ends with
Ctrl-C during a calibration. It fails if a node dies, or if memory, threads, open files or delay grow
from the run's second quarter to its last.

    make test && source scripts/activate.bash
    python benchmarks/soak.py [--minutes 30] [--separate]
"""

from __future__ import annotations

import argparse
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import psutil
import rclpy
from wa_interfaces.srv import Calibrate

from loopback import MediaMtx, NetworkCamera, Viewer
from ros_rate import CAMERAS, Receiver, after, launched, use_loopback, with_children
from wa_stitch.demo import DemoRig

_RATE, _FRAMES = 30, 120
_MIN_MEASURED_S = 5
# How much each figure may grow: a fraction, plus an absolute amount.
_ALLOWED = {"MB": (0.05, 10), "threads": (0, 2), "files": (0, 2), "ms": (0.2, 3)}


def one_minute(
    receiver: Receiver, nodes: list[psutil.Popen], offline: Sequence[NetworkCamera], codes: Counter[str]
) -> dict[str, float]:
    def calibrate() -> None:
        call = receiver.client.call_async(Calibrate.Request())
        receiver.until(call.done)
        codes[call.result().code] += 1

    is_over = after(60)
    for camera in offline:
        camera.close()
    receiver.until(after(1))
    calibrate()
    for camera in offline:
        camera.start()
    receiver.until(after(5))
    calibrate()
    receiver.until(after(5))
    receiver.delays_ms.clear()
    # On a busy machine the calibration may have filled the minute.
    has_measured = after(_MIN_MEASURED_S)
    seconds = receiver.until(lambda: is_over() and has_measured())
    if any(process.poll() is not None for process in nodes):
        sys.exit("A node has died.")
    if not receiver.delays_ms:
        sys.exit("No panorama has come.")
    tree = with_children(nodes)
    return {
        "Hz": len(receiver.delays_ms) / seconds,
        "ms": float(np.median(receiver.delays_ms)),
        "MB": sum(process.memory_full_info().pss for process in tree) / 1e6,
        "threads": sum(process.num_threads() for process in tree),
        "files": sum(process.num_fds() for process in tree),
    }


def interrupted_s(receiver: Receiver, nodes: list[psutil.Popen]) -> float:
    receiver.client.call_async(Calibrate.Request())
    receiver.until(after(3))
    tree, start_s = with_children(nodes), time.monotonic()
    for process in nodes:
        process.send_signal(signal.SIGINT)
    statuses = [process.wait() for process in nodes]
    while any(process.is_running() and process.status() != psutil.STATUS_ZOMBIE for process in tree):
        time.sleep(0.01)
    if any(statuses):
        sys.exit(f"After Ctrl-C, the nodes ended with {statuses}.")
    return time.monotonic() - start_s


def growing_figures(minutes: list[dict[str, float]]) -> list[str]:
    quarter, names = max(1, len(minutes) // 4), []
    for name, (fraction, amount) in _ALLOWED.items():
        early, late = (
            np.median([minute[name] for minute in part])
            for part in (minutes[quarter:][:quarter], minutes[-quarter:])
        )
        print(f"{name}: {early:.1f} in the second quarter, {late:.1f} in the last")
        names += [name] * bool(late > early * (1 + fraction) + amount)
    return names


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--minutes", type=int, default=30, help="at least 2")
    parser.add_argument("--separate", action="store_true", help="composed:=false")
    options, demo = parser.parse_args(), DemoRig()
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        use_loopback(home)
        rclpy.init()
        server = stack.enter_context(closing(MediaMtx(home)))
        urls = {name: server.url("rtsp", f"cam/{name}") for name in CAMERAS}
        cameras = [
            stack.enter_context(
                closing(NetworkCamera(url, (demo.frame(index, n / _RATE) for n in range(_FRAMES)), _RATE))
            )
            for index, url in enumerate(urls.values())
        ]
        outputs = {
            "stream": server.url("rtmp", "live/a"),
            "record": str(home / "video"),
            "record_limit_gb": "0.1",
        }
        arguments = {**urls, **outputs, "size": "1400x1400", "composed": str(not options.separate)}
        nodes, receiver = stack.enter_context(launched(arguments, with_ros2=False)), Receiver()
        viewer = stack.enter_context(closing(Viewer(outputs["stream"])))
        receiver.until(lambda: receiver.newest)
        minutes, codes = [], Counter[str]()
        for minute in range(options.minutes):
            viewer.frames.clear()
            minutes.append(
                one_minute(receiver, nodes, [cameras[:1], cameras[1:], cameras][minute % 3], codes)
            )
            print(
                f"Minute {minute + 1}:",
                *(f"{value:.0f} {name}" for name, value in minutes[-1].items()),
                sep="  ",
                flush=True,
            )
            if not viewer.picture()[:, [100, -100]].max(axis=(0, 2)).min() > 60:
                sys.exit("The stream does not show both cameras.")
        print(f"Calibrations: {dict(codes)}. Ctrl-C took {interrupted_s(receiver, nodes):.1f} s.")
    if names := growing_figures(minutes):
        sys.exit(f"These have grown: {', '.join(names)}.")


if __name__ == "__main__":
    main()
