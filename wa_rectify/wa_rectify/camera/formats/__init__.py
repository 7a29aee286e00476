"""The calibration files of other programs: their syntax, their cameras, and each camera's fields."""
