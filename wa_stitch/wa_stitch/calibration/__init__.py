"""Blind calibration of a rig, from where its cameras overlap and from the straight lines that they see."""
