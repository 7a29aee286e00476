"""Takes secrets out of a text that is to be made public. In doubt, it takes out too much."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

HIDDEN = "[hidden]"
_URL = re.compile(r"(?<=://)\S+|[^\s:/]+:\S+@\S+")
_SECRET_NAME = r"\w*(?:pass|pw(?!d$)|secret|token|key|auth|credential)[\w-]*"
_VALUE = r"""(?:"(?:\\.|[^"\\])*"|'[^']*'|\\.|[^\s\\])+"""
_ASSIGNMENT = re.compile(rf"({_SECRET_NAME}\s*=\s*){_VALUE}|(Authorization:\s*).*", re.IGNORECASE)
# A variable with a harmless name may still hold a key. Shorter values are mostly switches and numbers.
_MIN_VARIABLE_LENGTH = 8
# Shorter secrets are hidden only as a property's value, or they would take digits out of every measurement.
_MIN_BARE_LENGTH = 4


def pipeline_secrets(pipeline: str) -> set[str]:
    """Everything but the names of its elements and properties, both as typed and as GStreamer repeats it."""
    secrets, is_element = set(), True
    for word in re.findall(_VALUE, re.sub(r"\s*=\s*", "=", pipeline)):
        name, equals, value = word.partition("=")
        if word != "!" and (equals or not is_element):
            value = value if equals else name
            unquoted = value.strip("\"'")
            plain = re.sub(r"\\(.)", r"\1", unquoted)
            # A message may repeat only a part of it.
            secrets |= {value, unquoted, plain, *re.split(r"""[\s,!"']+""", plain)}
        is_element = word == "!"
    return secrets


def variable_secrets(variables: Mapping[str, str]) -> set[str]:
    return {
        value
        for name, value in variables.items()
        if len(value) >= _MIN_VARIABLE_LENGTH or re.match(_SECRET_NAME, name, re.IGNORECASE)
    }


def redact_text(text: str, secrets: Iterable[str] = ()) -> str:
    """Hides the secrets, every URL, every value that is named like a password, and the home folder's name."""
    home = str(Path.home()).rstrip("/")
    patterns = [
        re.escape(secret) if len(secret) >= _MIN_BARE_LENGTH else rf"""(?<=[="']){re.escape(secret)}(?!\w)"""
        for secret in sorted(set(secrets) - {"", home}, key=len, reverse=True)
    ]
    if patterns:
        text = re.sub("|".join(patterns), HIDDEN, text)
    text = _ASSIGNMENT.sub(rf"\1\2{HIDDEN}", _URL.sub(HIDDEN, text))
    return re.sub(rf"(?<![\w/]){re.escape(home)}\b", "~", text) if home else text
