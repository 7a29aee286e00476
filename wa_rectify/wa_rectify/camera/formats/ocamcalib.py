"""OCamCalib's calib_results.txt: five lines of numbers, between comments."""

import re
from typing import Any

# A polynomial starts with the count of its terms.
_PARTS = {
    "direct polynomial": 0,
    "inverse polynomial": 0,
    "centre": 2,
    "affine parameters": 3,
    "image size": 2,
}


def is_ocamcalib(text: str) -> bool:
    return bool(re.match(r"\s*\d+\s+[-+\u2212]?[.\d]", _without_comments(text)))


def from_ocamcalib(text: str) -> dict[str, Any]:
    """Its x runs down the rows and its y along them, so each pair is swapped."""
    numbers, parts = _numbers(text), []
    for name, count in _PARTS.items():
        if not count and numbers:
            count, numbers = int(numbers[0]) if 0 < numbers[0] < len(numbers) else 0, numbers[1:]
        if len(numbers) < count or not numbers:
            raise ValueError(f"it ends before its {name}; check the count that starts each polynomial")
        parts.append(numbers[:count])
        numbers = numbers[count:]
    polynomial, _, (row, column), (c, d, e), (height, width) = parts
    if numbers or not polynomial:
        raise ValueError("it has too many numbers; check the count that starts each polynomial")
    focal = abs(polynomial[0])
    return {
        "camera_matrix": [focal, e * focal, column, d * focal, c * focal, row, 0, 0, 1],
        "distortion_model": "scaramuzza",
        "distortion_coefficients": polynomial,
        "image_size": [width, height],
    }


def _numbers(text: str) -> list[float]:
    numbers = []
    for line_number, line in enumerate(_without_comments(text).split("\n"), 1):
        for word in line.split():
            try:
                numbers.append(float(word))
            except ValueError:
                raise ValueError(
                    f"line {line_number}: {word!r:.40} is not a plain number; "
                    "write a decimal point and a plain minus, and start a comment with #"
                ) from None
    return numbers


def _without_comments(text: str) -> str:
    return re.sub("#.*", "", text)
