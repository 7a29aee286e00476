"""The `wa-rectify` command. What is slow to import is imported late, so that help comes at once."""

from pathlib import Path
from typing import Annotated

import typer

from wa_rectify.cli.options import OutputArgument, refuse_typed, with_options
from wa_rectify.cli.terminal import reporting_failures, run_program, say, working
from wa_rectify.io.address import redact
from wa_rectify.io.address_words import WORDS_HELP
from wa_rectify.options.inputs import StartOptions
from wa_rectify.options.lens import Correction, DeviceOptions, EstimationOptions
from wa_rectify.options.video import RunOptions, TimingOptions
from wa_rectify.views.view import CameraView

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


@app.command(no_args_is_help=True)
@reporting_failures
@with_options(
    estimation=EstimationOptions,
    correction=Correction,
    view=CameraView,
    hardware=DeviceOptions,
    video=RunOptions,
    start=StartOptions,
)
def rectify(
    source: Annotated[
        str,
        typer.Argument(
            metavar="INPUT",
            help="An image, a video, BAG:TOPIC, a URL, a device or gst:PIPELINE. " + WORDS_HELP,
        ),
    ],
    correction: Correction,
    view: CameraView,
    estimation: EstimationOptions,
    hardware: DeviceOptions,
    video: RunOptions,
    start: StartOptions,
    output: OutputArgument = None,
    camera_info: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE[:NAME]",
            help="The lens, from any usual calibration file. Without it, the lens is estimated.",
        ),
    ] = None,
    save_camera_info: Annotated[
        str | None, typer.Option(metavar="FILE", help="Also write the input's lens, as ROS camera_info YAML.")
    ] = None,
) -> None:
    """Straighten the pictures of a wide-angle camera, with or without its calibration.

    Any view option, such as --yaw-deg or --projection, makes it a virtual camera.
    """
    from wa_rectify import Rectifier, VirtualCamera, load_lens, save_lens
    from wa_rectify.cli.destination import YAML_SUFFIXES, checked_destination, checked_path
    from wa_rectify.cli.inputs import opened
    from wa_rectify.cli.live import run_until_stopped
    from wa_rectify.cli.offline import write_output
    from wa_rectify.intrinsics.estimate import estimate_intrinsics
    from wa_rectify.intrinsics.field_of_view import estimate_message
    from wa_rectify.io.camera_address import CameraAddress
    from wa_rectify.io.files.access import file_and_name
    from wa_rectify.io.sinks.microphone import Cameras
    from wa_rectify.io.sinks.outputs import LiveOutputs
    from wa_rectify.live.lens_estimator import LensEstimator
    from wa_rectify.live.pipeline import RectifyPipeline
    from wa_rectify.remap.device import Device

    device, is_virtual = Device(hardware.device), bool(view.model_fields_set)
    refuse_typed(correction, ["keep"] if is_virtual else [], "does not go with view options. Use --crop.")
    lens_file = file_and_name(camera_info)[0] if camera_info else None
    address = CameraAddress.typed(source)
    with opened([address], video, TimingOptions(), start) as inputs:
        destination = checked_destination(output, video, inputs.recordings, [lens_file])
        lens_path = save_camera_info and checked_path(
            save_camera_info, YAML_SUFFIXES, [address.location, lens_file]
        )
        height, width = inputs.sampler.first()[0].shape[:2]
        recorded_lens = inputs.recordings.lenses[0] if inputs.recordings else None
        if given := load_lens(camera_info) if camera_info else recorded_lens:
            lens = given.for_frame(width, height, redact(source))
        else:
            with working("Estimating the lens"):
                samples = inputs.sampler.samples()
                lens = estimate_intrinsics(samples.images[0], estimation, None, samples.pixel_aspects[0])
            say(estimate_message(lens, samples.images[0]))
        if lens.conversion:
            say(str(lens.conversion))
        if lens_path:
            save_lens(lens, lens_path)
            say(f"Wrote {lens_path}.")

        if path := destination.offline_path:
            draw = (
                VirtualCamera(lens, view, device)
                if is_virtual
                else Rectifier(lens, correction, device=device)
            )
            say(device.status.message)
            size = draw.canvas.size if isinstance(draw, VirtualCamera) else draw.corrected.size
            write_output(
                inputs.sampler,
                lambda frames, out, _: draw(frames[0], out),
                size,
                path,
                video,
                "Correcting",
                draw.canvas if isinstance(draw, VirtualCamera) else None,
            )
        else:
            runtime, (camera,) = inputs.runtime, inputs.running()
            camera.report_to(runtime.health)
            pipeline = RectifyPipeline(
                runtime, camera, correction, device, LensEstimator(runtime, camera, estimation), view
            )
            pipeline.use_lens(lens, "the given lens" if given else "the estimated lens")
            picture = pipeline.virtual if is_virtual else pipeline.corrected
            LiveOutputs(runtime, picture, destination.options, cameras=Cameras([camera]))
            run_until_stopped(
                inputs,
                picture,
                destination,
                cameras=Cameras([camera]),
                canvas=lambda: pipeline.virtual_camera.canvas if pipeline.virtual_camera else None,
            )


def main() -> None:
    run_program(app)
