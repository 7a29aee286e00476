"""One image's lens, by the network alone, by geometry alone, and by both. Figures are medians.

Views are 1024×768, through random lenses of 90° to 130°. To use real cameras, give a folder with a
subfolder for each, which holds its .jpg pictures and its calibration as camera_info.yaml.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cv2

from measures import arguments, bend_px, fov_error_deg, print_medians
from simulated import KINDS, rigs
from wa_rectify import CalibrationError, Lens, estimate_lens, load_lens
from wa_rectify.arrays import Image
from wa_rectify.intrinsics.predicted_lens import PredictedLens
from wa_rectify.network.inference import Network


def views(folder: Path | None, count: int) -> Iterator[tuple[Image, Lens]]:
    calibrations = sorted(folder.glob("*/camera_info.yaml")) if folder else []
    for path in calibrations:
        yield from (
            (cv2.imread(str(image_path)), load_lens(path)) for image_path in sorted(path.parent.glob("*.jpg"))
        )
    for rig in () if calibrations else rigs(KINDS["wide"], count, folder):
        yield rig.frame(0), rig.cameras[0].lens


def by_network(network: Network, image: Image) -> Lens:
    return PredictedLens.of(network.predict([image]), image.shape[1::-1]).lens.to_lens()


def attempt(estimate: Callable[[Image], Lens], image: Image, true: Lens) -> dict[str, float] | None:
    start_s = time.perf_counter()
    try:
        found = estimate(image)
    except CalibrationError:
        return None
    seconds = time.perf_counter() - start_s
    result = {"bend px": bend_px(found, true), "fov °": fov_error_deg(found, true), "seconds": seconds}
    return result | {"sigmas": result["fov °"] / found.uncertainty.fov_deg} if found.uncertainty else result


def main() -> None:
    options = arguments(__doc__, count=72).parse_args()
    cases = list(views(options.folder, options.count))
    for title, estimate in {
        "network alone": partial(by_network, Network(options.model)),
        "geometry alone": partial(estimate_lens, model="none"),
        "both": partial(estimate_lens, model=options.model),
    }.items():
        results = [attempt(estimate, *case) for case in cases]
        print_medians(title, results)
        if sigmas := [result["sigmas"] for result in results if result and "sigmas" in result]:
            print(f"{'':14} within two claimed sigmas: {sum(own < 2 for own in sigmas)} of {len(sigmas)}")


if __name__ == "__main__":
    main()
