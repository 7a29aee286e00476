"""Calibration from a drive: all cameras move together, over one ground."""
