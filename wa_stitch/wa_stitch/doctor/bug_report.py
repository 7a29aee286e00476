"""The doctor's findings as one text file, with no secret in it."""

import os
from collections.abc import Sequence
from datetime import datetime, timezone
from pathlib import Path

from wa_rectify.errors import InputError
from wa_rectify.io.address import redactor
from wa_rectify.io.files.access import replacing
from wa_rectify.io.redaction import pipeline_secrets, redact_text, variable_secrets
from wa_rectify.runtime.health import Status
from wa_stitch.doctor.machine import PUBLIC_VARIABLES, describe_machine


class BugReport:
    def __init__(self, path: Path, options: Sequence[str]) -> None:
        """`options` are what the user has typed. They may be URLs or GStreamer elements."""
        self._path, self._write_error, self._redact_options = path, "", redactor(options)
        private = {name: value for name, value in os.environ.items() if name not in PUBLIC_VARIABLES}
        self._secrets = variable_secrets(private).union(*map(pipeline_secrets, options))
        self._lines = [f"wa-stitch doctor, {datetime.now(timezone.utc):%Y-%m-%d %H:%M} UTC"]
        for title, facts in describe_machine().items():
            rows = [redact_text(f"{name}: {value}") for name, value in facts.items()]
            self._lines += ["", f"# {title}", *(rows or ["None."])]
        self._lines += ["", "# Checks"]

    def begin(self, subject: str) -> None:
        """Saves the file first, since a native library can end this process with no warning."""
        self._save(f"The doctor stopped while it checked: {subject}.")

    def add(self, finding: str) -> None:
        self._lines.append(redact_text(self._redact_options(finding), self._secrets))

    def finish(self) -> None:
        self._save("All checks have run.")

    def status(self) -> Status:
        if self._write_error:
            return Status("warn", f"{self._write_error} Or give another file with -o.")
        return Status("ok", f"For a bug report, attach {self._path}")

    def _save(self, last_line: str) -> None:
        """The checks go on without the file: a full disk may be the very fault."""
        try:
            with replacing(self._path) as temporary:
                temporary.write_text("\n".join([*self._lines, last_line, ""]), "utf-8", "backslashreplace")
        except InputError as error:
            self._write_error = str(error)
