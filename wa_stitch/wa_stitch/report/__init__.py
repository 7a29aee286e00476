"""A calibration as one HTML file, which needs no network and runs no script."""

from wa_stitch.report.page import report

__all__ = ["report"]
