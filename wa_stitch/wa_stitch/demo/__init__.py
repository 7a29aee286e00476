"""A street with depth, moving things and exact truth, seen through distorted lenses."""

from wa_stitch.demo.cameras import DemoCamera, DemoRig

__all__ = ["DemoCamera", "DemoRig"]
