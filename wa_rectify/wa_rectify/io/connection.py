"""What cameras and servers on a network share: certificates, logins, and why a connection failed."""

import errno
import re
import socket
import ssl
from collections.abc import Iterable, Sequence
from contextlib import suppress
from http.client import HTTPException, parse_headers
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import parse_http_list

import av

from wa_rectify.errors import InputError
from wa_rectify.io.address import Url

PATIENCE_S = 5
_HAS_SHA_DIGEST = int(av.__version__.split(".")[0]) >= 19


class LoginError(InputError):
    """It is retried slowly, because some cameras lock an account after a few failed logins."""


class Challenge(NamedTuple):
    """One way to log in that a server offers."""

    scheme: str
    fields: dict[str, str]

    @property
    def algorithm(self) -> str:
        return self.fields.get("algorithm", "MD5").upper()


def parse_challenges(headers: Iterable[str]) -> list[Challenge]:
    """From WWW-Authenticate headers, each of which may hold several."""
    challenges = []
    for item in parse_http_list(", ".join(headers)):
        if start := re.match(r"([\w-]+)(\s+(?!=)|$)", item):
            challenges.append(Challenge(start[1].lower(), {}))
        name, _, value = item[start.end() if start else 0 :].partition("=")
        if challenges and value:
            challenges[-1].fields[name.strip().lower()] = value.strip().strip('"')
    return challenges


def wrong_login(url: Url) -> LoginError:
    return LoginError(f"{url} refused the user name or password. Check both.")


def wrong_protocol(url: Url) -> InputError:
    return InputError(
        f"{url} gives no valid {url.scheme.upper()} reply. Check the URL's scheme, port and path, and that "
        "the server takes another connection."
    )


def unsupported_digest(url: Url, offered: Sequence[Challenge]) -> LoginError | None:
    """Old FFmpeg answers only the last digest challenge, and only with MD5."""
    digests = [challenge for challenge in offered if challenge.scheme == "digest"]
    if _HAS_SHA_DIGEST or not digests or not digests[-1].algorithm.startswith("SHA"):
        return None
    return LoginError(
        f"{url} asks for a SHA-256 digest login, which PyAV {av.__version__} cannot do. "
        "Set the camera's digest algorithm to MD5 alone, or install PyAV 19 or later."
    )


def retry_after_s(fault: InputError) -> float:
    return 30.0 if isinstance(fault, LoginError) else 0.5


def secure_options(url: Url) -> dict[str, str]:
    """FFmpeg's TLS options. We verify first, since old FFmpeg does not, and no version says why it failed."""
    if url.scheme not in ("rtsps", "rtmps", "https"):
        return {}
    with socket.create_connection((url.host, url.port), PATIENCE_S) as connection:
        ssl.create_default_context().wrap_socket(connection, server_hostname=url.host).close()
    return {"tls_verify": "1", "ca_file": ssl.get_default_verify_paths().cafile or ""}


def explained(error: Exception, url: Url, *, was_up: bool = False) -> InputError:
    """The error to show. FFmpeg's own message is never used, because it holds the URL with its password."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return InputError(
            f"The certificate of {url} is not trusted: {error.verify_message}. "
            "If it is your own, set SSL_CERT_FILE to the file that holds it."
        )
    if isinstance(error, av.HTTPUnauthorizedError | av.HTTPForbiddenError):
        is_in_doubt = not _HAS_SHA_DIGEST and url.scheme.startswith("rtsp")
        return unsupported_digest(url, _rtsp_challenges(url) if is_in_doubt else []) or wrong_login(url)
    if isinstance(error, av.HTTPServerError):
        return InputError(
            f"{url} is busy, or has a fault of its own. Close its other viewers, or restart it."
        )
    if isinstance(error, av.HTTPNotFoundError | av.HTTPBadRequestError):
        return InputError(f"{url} has no stream at that path. Check the URL, and that the stream is running.")
    if isinstance(error, ConnectionRefusedError):
        return InputError(
            f"Nothing listens at {url}. Check the host and port, and that the server is running."
        )
    if isinstance(error, av.ExitError | TimeoutError) or getattr(error, "errno", 0) == errno.EHOSTUNREACH:
        return InputError(f"{url} does not answer. Check its power, the network, and the host's address.")
    if was_up:
        return InputError(f"The connection to {url} was lost.")
    if isinstance(error, ssl.SSLError | HTTPException):
        return wrong_protocol(url)
    try:
        socket.getaddrinfo(url.host, url.port)
    except (OSError, UnicodeError):
        return InputError(f"The host of {url} cannot be found. Check its name.")
    return InputError(f"{url} does not take the connection. Check the URL, the stream key and the password.")


def _rtsp_challenges(url: Url) -> list[Challenge]:
    """FFmpeg does not tell which login it was asked for. This request has none, so no account is locked."""
    parts = urlsplit(url.secret)
    target = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    with (
        suppress(OSError, HTTPException),
        socket.create_connection((url.host, url.port), PATIENCE_S) as plain,
    ):
        is_secure = url.scheme == "rtsps"
        link = (
            ssl.create_default_context().wrap_socket(plain, server_hostname=url.host) if is_secure else plain
        )
        with link, link.makefile("rb") as reply:
            link.sendall(f"DESCRIBE {target} RTSP/1.0\r\nCSeq: 1\r\n\r\n".encode())
            reply.readline(1000)
            return parse_challenges(parse_headers(reply).get_all("WWW-Authenticate") or [])
    return []
