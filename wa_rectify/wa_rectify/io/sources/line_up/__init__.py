"""Lining up recordings that started at different times."""

from wa_rectify.io.sources.line_up.search import LineUp, line_up

__all__ = ["LineUp", "line_up"]
