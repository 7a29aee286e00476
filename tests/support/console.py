"""A program with its console, on cameras that a test controls."""

import os
import signal
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from loopback import free_port
from support.commands import start, status_of
from support.live import until
from wa_rectify.io.files.image_file import to_jpeg


class HttpCameras:
    """MJPEG at /NAME. A camera whose picture is None goes silent, and keeps its connection."""

    def __init__(self, pictures):
        self._jpegs = jpegs = {}
        self.show(**pictures)

        class Handler(BaseHTTPRequestHandler):
            def log_message(self, *_):
                pass

            def do_GET(self):
                self.send_response(200)
                self.send_header("Content-Type", "multipart/x-mixed-replace;boundary=cut")
                self.end_headers()
                with suppress(OSError, KeyError):
                    while True:
                        if jpeg := jpegs[self.path[1:]]:
                            self.wfile.write(b"--cut\r\n\r\n" + jpeg + b"\r\n")
                        time.sleep(0.2)

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        self.urls = {name: f"http://127.0.0.1:{self._server.server_port}/{name}" for name in pictures}

    def show(self, **pictures):
        self._jpegs.update(
            {name: None if own is None else to_jpeg(own, 95) for name, own in pictures.items()}
        )

    def close(self):
        self._jpegs.clear()
        self._server.shutdown()


class Command:
    """`wa-stitch run --console`."""

    def __init__(self, sources, settings, **variables):
        self.url = f"http://{(address := f'127.0.0.1:{free_port()}')}"
        self._sources, self.settings = sources, {"console_address": address, **settings}
        self._variables, self.processes = variables, []

    def start(self):
        self.processes = self._launch()
        until(lambda: status_of(self.url))
        return self

    def signal(self, number):
        for process in self.processes:
            process.send_signal(number)

    def close(self):
        self.signal(signal.SIGCONT)
        self.signal(signal.SIGINT)
        processes, self.processes = self.processes, []
        self.output = "".join(part or "" for process in processes for part in process.communicate(timeout=60))
        assert not any(process.returncode for process in processes), self.output
        assert "Traceback" not in self.output, self.output

    def _launch(self):
        options = [
            f"--no-{name.replace('_', '-')}" if value == "false" else f"--{name.replace('_', '-')}={value}"
            for name, value in self.settings.items()
        ]
        environment = os.environ | self._variables
        return [start("wa-stitch", "run", *self._sources.values(), "--console", *options, env=environment)]


class Nodes(Command):
    """The launch file's nodes."""

    def __init__(self, robot, sources, settings):
        super().__init__(sources, settings)
        self._robot = robot

    def close(self):
        self.signal(signal.SIGCONT)
        assert not any(self._robot.stop()) and "Traceback" not in self._robot.log(), self._robot.log()
        self.processes = []

    def _launch(self):
        settings = {name: str(value) for name, value in self.settings.items()}
        return self._robot.launch(list(self._sources), console="true", **self._sources, **settings)
