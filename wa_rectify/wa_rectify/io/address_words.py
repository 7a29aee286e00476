"""The words that may follow a camera's address, as in rear.mp4#mirror#turn=90."""

import os
import re

from wa_rectify.errors import InputError
from wa_rectify.io.address import is_live, redact
from wa_rectify.options.base import refuse_misspelt

TOPIC_PREFIX = "topic:"
WORDS_HELP = (
    "It may end in #crop=WIDTHxHEIGHT+LEFT+TOP, #mirror, #turn=90, #cell=3/2x2, #track=2 or #rate=15."
)
MAX_CELLS = 64
_COUNT = r"[1-9]\d{0,4}"
# Each word's pattern, and an example of it.
_WORDS = {
    "cell": (rf"=({_COUNT})/({_COUNT})[x×]({_COUNT})", "#cell=3/2x2"),
    "crop": (rf"=({_COUNT})[x×]({_COUNT})\+(\d{{1,5}})\+(\d{{1,5}})", "#crop=1280x640+0+80"),
    "mirror": ("", "#mirror"),
    "turn": (r"=(0|-?90|-?180|-?270)", "#turn=90, 180 or 270"),
    "track": (rf"=({_COUNT})", "#track=2"),
    "rate": (r"=((?=.*[1-9])\d{1,3}(?:\.\d*)?)", "#rate=29.97"),
}
_LAST_WORD = re.compile(r"(.+)#([a-z_]+)([=:][^#@]*)?", re.IGNORECASE | re.DOTALL)


def location_and_words(text: str) -> tuple[str, dict[str, tuple[str, ...]]]:
    """Each word comes with its numbers. A # in the name of a file that exists, or in a password, stays."""
    words: dict[str, tuple[str, ...]] = {}
    while not os.path.lexists(text) and (match := _LAST_WORD.fullmatch(text)):
        word, value = match[2].lower(), (match[3] or "").lower()
        if word not in _WORDS:
            _refuse_mistyped(match[1], word)
            break
        pattern, example = _WORDS[word]
        if word in words or not (numbers := re.fullmatch(pattern, value)):
            raise InputError(f"Cannot use #{word} after {redact(match[1])}. Give it once, as in {example}.")
        text, words[word] = match[1], numbers.groups()
    if "cell" in words:
        number, columns, rows = map(int, words["cell"])
        if not number <= columns * rows <= MAX_CELLS:
            raise InputError(
                f"There is no cell {number} of {columns}x{rows}. Count from 1, up to at most {MAX_CELLS}."
            )
    for word in words.keys() & {"track", "rate"} if is_live(text) else ():
        raise InputError(f"#{word} is for a file, and {redact(text)} is live. Leave it out.")
    return text, words


def _refuse_mistyped(location: str, word: str) -> None:
    """Any other word may be part of a URL or of a file's name."""
    examples = ", ".join(example.split(",")[0] for _, example in _WORDS.values())
    try:
        refuse_misspelt([word], _WORDS)
    except ValueError as error:
        raise InputError(f"After {redact(location)} stands the {error}") from None
    if word in ("flip", "hflip", "vflip", "rotate", "split") or os.path.lexists(location):
        raise InputError(f"An address takes no #{word}. It takes {examples}.")
