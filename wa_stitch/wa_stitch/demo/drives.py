"""The demo vehicle's drive as real ones go: stops, reversing, slopes, late cameras and rolling shutters."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.interpolate import PchipInterpolator

from wa_rectify.arrays import Array, Image
from wa_stitch.demo.vehicle import DemoVehicle

_BANDS = 6


@dataclass(frozen=True)
class DemoDrive:
    size: tuple[int, int] = (640, 480)
    seed: int = 0
    rate_hz: float = 10.0
    waypoints: Sequence[tuple[float, float]] = ((0, 0), (12, 10))
    """Seconds, each with how far the vehicle has come by then, in seconds of its steady lap."""
    delays_s: Sequence[float] = field(default=(0, 0, 0, 0))
    """How late each camera stamps its frames."""
    readout_s: float = 0.0
    grade: float = 0.0

    @cached_property
    def vehicle(self) -> DemoVehicle:
        pace = PchipInterpolator(*np.transpose(self.waypoints))
        return DemoVehicle(self.size, seed=self.seed, pace=pace, grade=self.grade)

    @property
    def times_s(self) -> Array:
        return np.arange(0, self.waypoints[-1][0], 1 / self.rate_hz)

    def frames(self, camera: int) -> Iterator[Image]:
        """A rolling shutter is drawn as a few bands, each at its own time."""
        bands = _BANDS if self.readout_s else 1
        lags_s = self.readout_s * ((np.arange(bands) + 0.5) / bands - 0.5) - self.delays_s[camera]
        for seconds in self.times_s:
            pictures = (self.vehicle.frame(camera, float(seconds + lag_s)) for lag_s in lags_s)
            yield np.vstack([np.array_split(picture, bands)[band] for band, picture in enumerate(pictures)])

    def odometry(self) -> Array:
        """Rows of seconds, metres forward and left, and yaw."""
        x, z, yaw, *_ = np.array(list(map(self.vehicle.pose, self.times_s))).T
        return np.column_stack([self.times_s, z, -x, -yaw])
