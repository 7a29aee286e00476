"""Video files as separate camcorders would record them: each with its own microphone, codec and tags."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from scipy import fft

from wa_rectify.arrays import Array, Image

RATE_HZ = 16000
GREY = np.full((32, 32, 3), 100, np.uint8)


def write_clip(
    path: Path,
    images: Sequence[Image],
    rate_hz: float | Fraction,
    sound: Array | None = None,
    *,
    codec: str = "aac",
    sound_start_s: float = 0.0,
    tags: Mapping[str, str] | None = None,
    quality: int = 23,
) -> Path:
    """`sound` is mono, at `RATE_HZ`. Where it is NaN, the track has a gap."""
    rate = Fraction(rate_hz).limit_denominator(1001)
    with av.open(str(path), "w") as container:
        container.metadata.update(tags or {})
        video = container.add_stream("libx264", rate, {"preset": "veryfast", "crf": str(quality), "g": "30"})
        assert isinstance(video, av.VideoStream)
        video.codec_context.height, video.codec_context.width = images[0].shape[:2]
        packets = []
        if sound is not None:
            audio = container.add_stream(codec, RATE_HZ, layout="mono")
            assert isinstance(audio, av.AudioStream)
            # At its default bitrate, which is too high for this sound, the AAC encoder can hang.
            audio.codec_context.bit_rate = 32_000
            for start in range(0, len(sound), 1024):
                if np.isfinite(block := sound[None, start : start + 1024].astype(np.float32)).all():
                    frame = av.AudioFrame.from_ndarray(block, "fltp", "mono")
                    frame.sample_rate, frame.time_base = RATE_HZ, Fraction(1, RATE_HZ)
                    frame.pts = start + round(sound_start_s * RATE_HZ)
                    packets += audio.encode(frame)
            packets += audio.encode()
        container.mux(packets)
        for image in images:
            container.mux(video.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
        container.mux(video.encode())
    return path


def noise(rng: np.random.Generator, count: int, corner_hz: float) -> Array:
    """Of unit power, and falling by 6 dB an octave above `corner_hz`."""
    spectrum = fft.rfft(rng.normal(size=count)) / np.hypot(1, fft.rfftfreq(count, 1 / RATE_HZ) / corner_hz)
    samples: Array = fft.irfft(spectrum, count)
    return samples / samples.std()


def chatter(rng: np.random.Generator, count: int) -> Array:
    """Noise that comes and goes as syllables do."""
    samples: Array = noise(rng, count, 500) * noise(rng, count, 2).clip(0) ** 2
    return samples / samples.std()


def heard(rng: np.random.Generator, sound: Array, snr_db: float) -> Array:
    """Through a room and a microphone, with wind, hiss, hum, a clock up to 30 ppm off, and any gain."""
    count, tail = len(sound), np.arange(RATE_HZ // 4)
    response = 0.04 * rng.normal(size=len(tail)) * np.exp(-tail / (0.04 * RATE_HZ))
    response[rng.integers(RATE_HZ // 500)] += 1
    colour = np.hypot(1, fft.rfftfreq(count, 1 / RATE_HZ) / rng.uniform(500, 4000))
    sound = fft.irfft(fft.rfft(sound) * fft.rfft(response, count) / colour, count)
    ticks = np.arange(count)
    sound = np.interp(ticks * (1 + rng.uniform(-3e-5, 3e-5)), ticks, sound / (sound.std() + 1e-9))
    wind = noise(rng, count, 50) * noise(rng, count, 0.5)
    hum = np.sin(2 * np.pi * 100 * ticks / RATE_HZ + rng.uniform(0, 7))
    mixed = sound + 10 ** (-snr_db / 20) * (0.9 * wind + 0.3 * noise(rng, count, 2000) + 0.4 * hum)
    return np.asarray(mixed / mixed.std() * rng.uniform(0.01, 0.4) * rng.choice([-1, 1])).clip(-1, 1)
