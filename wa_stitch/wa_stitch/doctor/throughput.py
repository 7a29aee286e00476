"""Times each stage of a rig's live video, and checks that the codecs preserve the picture."""

import time
from dataclasses import dataclass, field

from wa_rectify import Lens, Yuv
from wa_rectify.camera.rotations import from_yaw_pitch_roll
from wa_rectify.io.codecs.colour_probe import decoded_colour_space
from wa_rectify.options.lens import DeviceName
from wa_rectify.options.video import EncoderOptions
from wa_rectify.remap.device import find_gpu
from wa_rectify.runtime.health import Status
from wa_stitch import Rig, Stitcher, View
from wa_stitch.doctor.sample_video import (
    CAMERA_COLOUR_SPACE,
    FRAMES,
    camera_video,
    check_first_frame,
    sample_image,
    time_decoding,
    time_encoding,
)
from wa_stitch.rig.camera import Camera
from wa_stitch.views.framing import frame_view

# In grey levels. A decoder that converts the colour space rounds by about 1.3, and a wrong range gives 7.
_ENCODING_TOLERANCE, _DECODING_TOLERANCE = 8, 3


def default_rig() -> Rig:
    lens = Lens(1024, 768, "equidistant", 480, 480, 511.5, 383.5)
    cameras = tuple(
        Camera(name, lens, from_yaw_pitch_roll(yaw, 0, 0)) for name, yaw in (("left", -35), ("right", 35))
    )
    return Rig(cameras, frame_view(cameras, View.model_validate({"size": (1400, 1400)})))


@dataclass
class ThroughputChecks:
    rig: Rig
    stages_ms: dict[str, float] = field(default_factory=dict)
    """The best time of each stage, for one panorama."""

    def check_drawing(self) -> Status:
        devices: list[DeviceName] = ["cpu", "cuda"] if find_gpu().name else ["cpu"]
        times_ms = {device: self._draw_ms(device) for device in devices}
        self.stages_ms["drawing"] = min(times_ms.values())
        times = ", and ".join(f"{ms:.1f} ms on {device}" for device, ms in times_ms.items())
        what = "{} cameras into {}×{} pixels".format(len(self.rig.cameras), *self.rig.canvas.size)
        if times_ms.get("cuda", 0) > 1.5 * times_ms["cpu"]:
            return Status("warn", f"{what} take {times}. Unless you need the cores, set device to cpu.")
        return Status("ok", f"{what} take {times}.")

    def check_encoder(self, encoder: str) -> Status:
        size = EncoderOptions().size_for(*self.rig.canvas.size)
        video, encode_ms = time_encoding(size, encoder)
        check_first_frame(time_decoding(video, "ffmpeg")[0], sample_image(size, 0), _ENCODING_TOLERANCE)
        return self._record("encoding", encode_ms, "{} encodes {}×{}".format(encoder, *size))

    def check_decoder(self, decoder: str) -> Status:
        size = EncoderOptions().size_for(*self.rig.cameras[0].lens.size)
        video = camera_video(size)
        captures, decode_ms = time_decoding(video, decoder)
        check_first_frame(captures, time_decoding(video, "ffmpeg")[0][0].image(), _DECODING_TOLERANCE)
        count = len(self.rig.cameras)
        what = "{} decodes {} × {}×{}".format(decoder, count, *size)
        status = self._record("decoding", count * decode_ms, what)
        sent = CAMERA_COLOUR_SPACE
        if decoder == "ffmpeg" or (given := decoded_colour_space("h264", sent, decoder)) == sent:
            return status
        return status._replace(message=f"{status.message} It turns {sent} into {given}, and is read as that.")

    def check_rate(self) -> Status:
        if "drawing" not in self.stages_ms:
            return Status("error", "No panorama could be drawn.")
        drawing_hz, total_hz = 1000 / self.stages_ms["drawing"], 1000 / sum(self.stages_ms.values())
        expected = f"From network cameras to a stream, expect {total_hz:.0f} Hz at most."
        return Status("ok", f"Drawing alone reaches {drawing_hz:.0f} Hz. {expected}")

    def _record(self, stage: str, time_ms: float, what: str) -> Status:
        self.stages_ms[stage] = min(time_ms, self.stages_ms.get(stage, time_ms))
        return Status("ok", f"{what} in {time_ms:.1f} ms.")

    def _draw_ms(self, device: DeviceName) -> float:
        stitcher, out = Stitcher(self.rig, device), Yuv.for_encoder(*self.rig.canvas.size)
        frames = [sample_image(camera.lens.size, 0) for camera in self.rig.cameras]
        stitcher(frames, out)
        start_s = time.perf_counter()
        for _ in range(FRAMES):
            stitcher(frames, out)
        return 1000 * (time.perf_counter() - start_s) / FRAMES
