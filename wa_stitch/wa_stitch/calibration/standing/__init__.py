"""Calibrating a vehicle that stands still: the bundle adjustment of a drive, with one keyframe."""
