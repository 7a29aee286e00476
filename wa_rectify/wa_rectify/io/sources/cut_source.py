"""One camera of a running source that holds several, or one that is cropped, mirrored or turned."""

from wa_rectify.camera.lens import Lens
from wa_rectify.errors import InputError
from wa_rectify.io.frames.cutout import Cutout
from wa_rectify.io.sources.capture import Capture
from wa_rectify.io.sources.source import Source
from wa_rectify.runtime.health import Status


class CutSource(Source):
    def __init__(self, name: str, whole: Source, cutout: Cutout) -> None:
        super().__init__(name, whole.address)
        self._whole, self._cutout = whole, cutout
        self._fault: str | None = None
        self._size: tuple[int, int] | None = None
        whole.listen(self._cut, self.is_needed)
        whole.need_lens_while(lambda: not cutout.cell and self.is_needed())

    def status(self) -> Status:
        return Status("error", self._fault) if self._fault else self._whole.status()

    def frame_fault(self) -> str | None:
        return self._fault or self._whole.frame_fault()

    def lens(self) -> Lens | None:
        return self._cutout.lens(self._whole.lens(), self._size) if self._size else None

    def _cut(self, whole: Capture) -> None:
        try:
            self._cutout.box(*whole.size)
            self._size, self._fault = whole.size, None
            self.lens()
        except InputError as error:
            self._fault = f"{self.name}: {error}"
            return
        capture = Capture(lambda: self._cutout(whole.frame()), whole.stamp_ns)
        capture.pixel_aspect, capture.sound = self._cutout.pixel_aspect(whole.pixel_aspect), whole.sound
        self.deliver(capture)
