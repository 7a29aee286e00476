"""An RTSP camera on loopback with the faults that a real server cannot be set to have."""

import hashlib
import re
import struct
import time
from contextlib import suppress
from http.client import parse_headers
from itertools import count
from socketserver import StreamRequestHandler, ThreadingTCPServer

import av

from wa_rectify.runtime.threads import start_thread

RATE_HZ = 25
G711 = "m=audio 0 RTP/AVP 0\r\na=control:audio\r\n"


def digest_is_right(header, method, password):
    fields = {name: value.strip('"') for name, value in re.findall(r'(\w+)=("[^"]*"|[^,]*)', header or "")}
    if "response" not in fields:
        return False
    algorithm = fields.get("algorithm", "MD5")

    def digest(*parts):
        return hashlib.new(algorithm.split("-sess")[0].replace("-", ""), ":".join(parts).encode()).hexdigest()

    secret = digest("admin", "camera", password)
    secret = digest(secret, fields["nonce"], fields["cnonce"]) if "sess" in algorithm else secret
    protection = [fields[name] for name in ("nc", "cnonce", "qop") if "qop" in fields]
    return fields["response"] == digest(secret, fields["nonce"], *protection, digest(method, fields["uri"]))


class RtspCamera(ThreadingTCPServer):
    """Its H.264 has one key frame. Before that, it sends `lead` frames that follow an earlier one."""

    daemon_threads = True

    def __init__(self, pictures, audio="", sound=None, refuses_audio=False, digests=(), lead=0, silent_s=0):
        super().__init__(("127.0.0.1", 0), _Session)
        self.audio, self.sound, self.refuses_audio = audio, sound, refuses_audio
        self.digests, self.silent_s = digests, silent_s
        self.url = f"rtsp://127.0.0.1:{self.server_address[1]}/camera"
        encoder = av.CodecContext.create("libx264", "w")
        encoder.height, encoder.width = pictures[0].shape[:2]
        encoder.pix_fmt, encoder.thread_count = "yuv420p", 1
        encoder.options = {"preset": "ultrafast", "tune": "zerolatency", "g": "10000", "qp": "10"}
        frames = (av.VideoFrame.from_ndarray(picture, format="bgr24") for picture in pictures)
        packets = [bytes(packet) for frame in frames for packet in encoder.encode(frame)]
        self.packets = packets[1:2] * lead + packets
        start_thread("camera", self.serve_forever, 0.02)

    def close(self):
        self.shutdown()
        self.server_close()


class _Session(StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        self._has_audio = False
        with suppress(OSError):
            while words := self.rfile.readline().decode().split():
                headers = parse_headers(self.rfile)
                status, lines, body = self._answer(*words[:2], headers)
                lines = [f"RTSP/1.0 {status}", f"CSeq: {headers['CSeq']}", "Session: 1", *lines]
                self.wfile.write("\r\n".join([*lines, f"Content-Length: {len(body)}", "", body]).encode())
                if words[0] == "PLAY":
                    self._play()
                    return

    def _answer(self, method, target, headers):
        camera = self.server
        if camera.digests and not digest_is_right(headers["Authorization"], method, "s3cret"):
            asked = 'WWW-Authenticate: Digest realm="camera", nonce="1", algorithm={}'
            return "401 Unauthorized", [asked.format(name) for name in camera.digests], ""
        if method == "DESCRIBE":
            video = "m=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:video\r\n"
            return "200 OK", [], f"v=0\r\ns=Camera\r\n{video}{camera.audio}"
        if method == "SETUP" and target.endswith("audio"):
            if camera.refuses_audio:
                return "500 Internal Server Error", [], ""
            self._has_audio = True
        return "200 OK", [f"Transport: {headers['Transport']}"] * (method == "SETUP"), ""

    def _play(self):
        camera, sequences = self.server, {0: count(), 2: count()}

        def send(channel, kind, stamp, data):
            rtp = struct.pack(">BBHII", 0x80, kind, next(sequences[channel]), stamp, channel + 1) + data
            self.wfile.write(struct.pack(">cBH", b"$", channel, len(rtp)) + rtp)

        time.sleep(camera.silent_s)
        for number, packet in enumerate(camera.packets):
            for unit in re.split(b"\0?\0\0\1", packet)[1:]:
                send(0, 96, number * 90000 // RATE_HZ, unit)
            if self._has_audio and camera.sound:
                send(2, int(camera.audio.split()[3]), number * 8000 // RATE_HZ, camera.sound(number))
            time.sleep(1 / RATE_HZ)
