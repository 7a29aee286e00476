"""A camera that has been knocked."""

from dataclasses import dataclass

_SAME_ANGLE_DEG = 0.5


@dataclass(frozen=True)
class CameraMovement:
    cameras: tuple[str, ...]
    is_certain: bool
    """If false, only one of `cameras` has moved, and it is not known which."""
    angle_deg: float
    is_observed: bool = False
    """Whether it was seen to happen. If not, the calibration may have been wrong from the start."""

    def repeats(self, other: "CameraMovement") -> bool:
        """A knocked camera stays at one angle. On a vehicle that drives on, the angle keeps changing."""
        return self.cameras == other.cameras and abs(self.angle_deg - other.angle_deg) < _SAME_ANGLE_DEG

    @property
    def message(self) -> str:
        who = (" and " if self.is_certain else " or ").join(self.cameras)
        return f"{who} has been knocked by about {self.angle_deg:.0f}°, and the panorama no longer lines up."
