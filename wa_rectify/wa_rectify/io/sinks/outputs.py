"""The stream and the recording, which an operator can switch on and off."""

from functools import cache, partial
from pathlib import Path
from typing import Literal, TypeAlias

from wa_rectify.errors import InputError
from wa_rectify.io.address import Url
from wa_rectify.io.files.access import replacing
from wa_rectify.io.sinks.live_encoder import LiveEncoder
from wa_rectify.io.sinks.microphone import NO_CAMERAS, Cameras, Microphone, filmed_s
from wa_rectify.io.sinks.stream_sender import StreamSender
from wa_rectify.io.sources.source import Source
from wa_rectify.options.video import OutputOptions
from wa_rectify.runtime.health import Status
from wa_rectify.runtime.runtime import Runtime

OutputName: TypeAlias = Literal["streaming", "recording"]
OUTPUT_SETTINGS: dict[OutputName, str] = {
    "streaming": "stream:=URL or --stream URL",
    "recording": "record:=FOLDER",
}


class LiveOutputs:
    def __init__(
        self,
        runtime: Runtime,
        picture: Source,
        options: OutputOptions,
        recorded: Source | None = None,
        cameras: Cameras = NO_CAMERAS,
        beside: Path | None = None,
    ) -> None:
        """`recorded` is for a recording of another picture than the stream's. `cameras` give the sound.

        An output that is switched off stays off after a restart, by a file `beside` this path.
        """
        self._beside = beside
        self._senders: dict[OutputName, StreamSender] = {}
        self._encoders: dict[OutputName, LiveEncoder] = {}
        outputs: dict[OutputName, tuple[Url | OutputOptions | None, Source]] = {
            "streaming": (options.url(), picture),
            "recording": (options if options.record else None, recorded or picture),
        }
        encoder_of = cache(partial(_encoder, runtime, options, cameras))
        for name, (target, source) in outputs.items():
            if target:
                self._encoders[name] = encoder_of(source)
                self._senders[name] = sender = self._encoders[name].add_output(target)
                runtime.health.follow(name, partial(self._status, name))
                is_stopped = (marker := self._marker(name)) and marker.exists()
                sender.switch((name == "recording" or options.stream_at_start) and not is_stopped)

    def switch(self, name: OutputName, on: bool) -> Status:
        if name not in self._senders:
            return Status(
                "error", f"{name.capitalize()} is not set up. Start again with {OUTPUT_SETTINGS[name]}."
            )
        self._senders[name].switch(on)
        try:
            if (marker := self._marker(name)) and on:
                marker.unlink(missing_ok=True)
            elif marker:
                with replacing(marker) as temporary:
                    temporary.touch()
        except (OSError, InputError):
            return Status(
                "error", f"{name.capitalize()} is switched only until a restart: cannot write {marker}."
            )
        return Status("ok", f"{name.capitalize()} is switched {'on' if on else 'off'}.")

    def _status(self, name: OutputName) -> Status:
        sender, marker = self._senders[name], self._marker(name)
        level, message, _ = self._encoders[name].status(sender)
        if not sender.is_on and marker and marker.exists():
            message += " It was stopped, and stays so after a restart until it is started."
        return Status(level, message, {"is_on": sender.is_on})

    def _marker(self, name: OutputName) -> Path | None:
        return self._beside and self._beside.with_name(f"{self._beside.stem}.{name}.stopped")


def _encoder(runtime: Runtime, options: OutputOptions, cameras: Cameras, picture: Source) -> LiveEncoder:
    encoder = LiveEncoder(options, partial(Microphone, runtime.health, cameras, options))
    runtime.on_stop(encoder.close)
    picture.listen(lambda capture: encoder.offer(capture.frame(), filmed_s(capture)), lambda: encoder.is_on)
    return encoder
