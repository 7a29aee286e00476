"""Calibrates the demo vehicle where it stands, from rough hints, and compares with the truth."""

import argparse
import time

import numpy as np

from wa_rectify import CalibrationError
from wa_stitch import calibrate
from wa_stitch.demo import DemoVehicle
from wa_stitch.demo.score import ground_errors_m
from wa_stitch.demo.vehicle import LAP_S


def measure(seed: int, has_lenses: bool) -> tuple[float, float, float]:
    """The ground's median and 95% error in cm, and the seconds. Each seed is another street and place."""
    vehicle = DemoVehicle((960, 720), seed=seed)
    frames, hints = vehicle.frames(3.7 * seed % LAP_S), vehicle.rough_hints(seed)
    start_s = time.perf_counter()
    try:
        rig = calibrate(
            frames, names=list(hints["cameras"]), lenses=vehicle.lenses if has_lenses else None, hints=hints
        )
    except CalibrationError:
        return np.inf, np.inf, time.perf_counter() - start_s
    median, most = 100 * np.percentile(ground_errors_m(rig, vehicle), [50, 95])
    return median, most, time.perf_counter() - start_s


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=8)
    count = parser.parse_args().count
    for has_lenses in (True, False):
        results = np.array([measure(seed, has_lenses) for seed in range(1, count + 1)])
        print(
            "With lenses:" if has_lenses else "Without:",
            "ground {:.1f} cm, 95% {:.1f} | {:.0f} s".format(*np.median(results, axis=0)),
            f"| each: {results[:, 0].round(1).tolist()}",
            flush=True,
        )
