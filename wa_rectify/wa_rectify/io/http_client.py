"""HTTP requests to a camera, with basic or digest login."""

import base64
import hashlib
import os
import secrets
import ssl
import string
import urllib.request
from http import HTTPStatus
from http.client import HTTPResponse
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote_to_bytes, urlsplit

from wa_rectify.errors import InputError
from wa_rectify.io.address import Url
from wa_rectify.io.connection import PATIENCE_S, Challenge, LoginError, parse_challenges, wrong_login

_HASHES = {"MD5": "md5", "SHA-256": "sha256", "SHA-512-256": "sha512_256"}
_MAX_CHALLENGES = 3


class HttpClient:
    """Asks for one URL again and again. It keeps the server's challenge, so each time takes one request."""

    def __init__(self, url: Url) -> None:
        self._url, parts = url, urlsplit(url.secret)
        login, _, host = parts.netloc.rpartition("@")
        self._target = quote(parts._replace(netloc=host, fragment="").geturl(), safe=string.punctuation)
        # Headers are sent as Latin-1, so this keeps the bytes that were typed.
        self._user, _, self._password = unquote_to_bytes(login).decode("latin-1").partition(":")
        self.offered: list[Challenge] = []
        self._challenge: Challenge | None = None
        self._nonce_count = 0
        # As in FFmpeg, only the lower-case variable counts.
        proxy = os.environ.get("http_proxy")
        self._opener = urllib.request.OpenerDirector()
        for handler in (
            urllib.request.ProxyHandler({"http": proxy, "https": proxy} if proxy else {}),
            urllib.request.HTTPHandler(),
            urllib.request.HTTPSHandler(context=ssl.create_default_context()),
            urllib.request.UnknownHandler(),
            urllib.request.HTTPRedirectHandler(),
            urllib.request.HTTPCookieProcessor(),
            urllib.request.HTTPDefaultErrorHandler(),
            urllib.request.HTTPErrorProcessor(),
        ):
            self._opener.add_handler(handler)

    def get(self) -> HTTPResponse:
        target = self._target
        for attempt in range(_MAX_CHALLENGES):
            request = urllib.request.Request(target, headers={"Accept": "*/*", "Cache-Control": "no-cache"})
            if self._challenge:
                request.add_unredirected_header("Authorization", self._answer(self._challenge, request))
            try:
                return self._opener.open(request, timeout=PATIENCE_S)
            except HTTPError as error:
                error.close()
                if error.code != HTTPStatus.UNAUTHORIZED:
                    raise self._status_error(error.code) from None
                challenge = self._choose(error)
                # Cameras count failed logins, so only a stale nonce or a redirect earns another try.
                if attempt and error.url == target and challenge.fields.get("stale", "").lower() != "true":
                    break
                self._challenge, self._nonce_count, target = challenge, 0, error.url
            except URLError as error:
                if isinstance(error.reason, OSError):
                    raise error.reason from None
                raise self._status_error(HTTPStatus.FOUND) from None
        raise wrong_login(self._url)

    def _choose(self, error: HTTPError) -> Challenge:
        url, asker = self._url, urlsplit(error.url)
        if not self._user:
            raise LoginError(
                f"{url} asks for a login. Write the URL as {url.scheme}://USER:PASSWORD@HOST/PATH."
            )
        if asker.hostname != url.host or asker.scheme not in (url.scheme, "https"):
            raise LoginError(
                f"{url} redirects to another server, which asks for a login. Give that one's URL."
            )
        self.offered = offered = parse_challenges(error.headers.get_all("WWW-Authenticate") or ["Basic"])
        digests = [own for own in offered if own.scheme == "digest" and _hash_name(own)]
        if usable := digests or [own for own in offered if own.scheme == "basic"]:
            return usable[0]
        raise LoginError(f"{url} asks for a kind of login that is not supported. Set it to basic or digest.")

    def _answer(self, challenge: Challenge, request: urllib.request.Request) -> str:
        """By RFC 7617 and RFC 7616. Before Python 3.14, urllib's own digest lacks SHA-256."""
        if challenge.scheme == "basic":
            return "Basic " + base64.b64encode(f"{self._user}:{self._password}".encode("latin-1")).decode()

        def digest(*parts: str) -> str:
            return hashlib.new(_hash_name(challenge), ":".join(parts).encode("latin-1")).hexdigest()

        self._nonce_count += 1
        fields, uri, cnonce = challenge.fields, request.selector or "/", secrets.token_hex(8)
        realm, nonce, count = fields.get("realm", ""), fields.get("nonce", ""), f"{self._nonce_count:08x}"
        secret = digest(self._user, realm, self._password)
        if challenge.algorithm.endswith("-SESS"):
            secret = digest(secret, nonce, cnonce)
        protection = [count, cnonce, "auth"] if "qop" in fields else []
        quoted = {"username": self._user, "realm": realm, "nonce": nonce, "uri": uri}
        quoted["response"] = digest(secret, nonce, *protection, digest("GET", uri))
        quoted |= {"opaque": fields["opaque"]} if "opaque" in fields else {}
        words = [f'{name}="{value}"' for name, value in quoted.items()]
        words += [f"algorithm={fields['algorithm']}"] if "algorithm" in fields else []
        words += ["qop=auth", f"nc={count}", f'cnonce="{cnonce}"'] if protection else []
        return f"Digest {', '.join(words)}"

    def _status_error(self, code: int) -> InputError:
        url = self._url
        if code == HTTPStatus.FORBIDDEN:
            return LoginError(f"{url} forbids access (HTTP 403). Check the login, and that user's rights.")
        if code in (HTTPStatus.NOT_FOUND, HTTPStatus.BAD_REQUEST):
            return InputError(f"{url} has no stream at that path (HTTP {code}). Check the URL.")
        if code in (HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.TOO_MANY_REQUESTS):
            return InputError(f"{url} is busy or not ready (HTTP {code}). Close its other viewers, or wait.")
        if code >= HTTPStatus.INTERNAL_SERVER_ERROR:
            return InputError(f"{url} has a fault of its own (HTTP {code}). Check its log, or restart it.")
        if code < HTTPStatus.BAD_REQUEST:
            return InputError(f"{url} redirects in a loop, or away from HTTP. Give the stream's own URL.")
        return InputError(f"{url} refuses the request (HTTP {code}). Check the URL in the camera's manual.")


def _hash_name(challenge: Challenge) -> str:
    return _HASHES.get(challenge.algorithm.removesuffix("-SESS"), "")
