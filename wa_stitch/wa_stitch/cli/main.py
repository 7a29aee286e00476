"""The `wa-stitch` command. What is slow to import is imported late, so that help comes at once."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from wa_rectify.cli.options import OutputArgument, with_options
from wa_rectify.cli.terminal import reporting_failures, run_program, say
from wa_rectify.errors import InputError
from wa_rectify.io.address_words import WORDS_HELP
from wa_rectify.options.inputs import InputOptions
from wa_rectify.options.video import DecoderOptions, RunOptions, TimingOptions
from wa_stitch.options.console import ConsoleOptions
from wa_stitch.options.hints import HintOptions
from wa_stitch.options.stitching import CalibrationOptions, PipelineOptions, StitcherOptions
from wa_stitch.options.views import MainView, NamedViews, OutputViews
from wa_stitch.views.view import PANORAMA, View

app = typer.Typer(
    help="One straight, seamless panorama from wide-angle cameras, with no checkerboard.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

_Cameras = Annotated[
    list[str],
    typer.Argument(
        metavar="CAMERAS",
        help="Each an image, a video, BAG:TOPIC, a URL, a device or gst:PIPELINE. "
        f"{WORDS_HELP} Or one bag, file or stream that holds all the cameras.",
    ),
]

_RigFile = Annotated[Path, typer.Argument(metavar="RIG", help="A rig file.")]


@app.command()
@reporting_failures
@with_options(view=View)
def demo(
    view: View,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FOLDER", help="Where to write.", show_default="out/demo or out/vehicle"
        ),
    ] = None,
    vehicle: Annotated[
        bool,
        typer.Option("--vehicle", help="Drive a car with four fisheyes, and show its top and bowl views."),
    ] = False,
    seconds: Annotated[float, typer.Option(min=0.1, max=600, help="The length of the videos.")] = 4.0,
) -> None:
    """Stitch a drawn street blind, and compare with the truth."""
    from wa_stitch.demo.show import show_mast, show_vehicle

    if vehicle:
        show_vehicle(output or Path("out/vehicle"), seconds, view)
    else:
        show_mast(output or Path("out/demo"), seconds, view)


@app.command()
@reporting_failures
@with_options(
    hints=HintOptions,
    calibration=CalibrationOptions,
    view=View,
    named=NamedViews,
    timing=TimingOptions,
    decoding=DecoderOptions,
    chosen=InputOptions,
)
def calibrate(
    cameras: _Cameras,
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="FILE", help="The rig file to write, as YAML.")
    ],
    hints: HintOptions,
    calibration: CalibrationOptions,
    view: View,
    named: NamedViews,
    timing: TimingOptions,
    decoding: DecoderOptions,
    chosen: InputOptions,
    seconds: Annotated[float, typer.Option(min=0, help="How much of the recordings to use. 0 is all.")] = 0,
) -> None:
    """Find the lenses and camera angles, and save them as a rig with its report."""
    from wa_rectify.cli.destination import YAML_SUFFIXES, checked_path
    from wa_rectify.cli.inputs import opened
    from wa_stitch.cli.cameras import camera_names, checked_cameras
    from wa_stitch.cli.steps import (
        calibrate_and_print,
        make_calibrator,
        save,
        view_settings,
    )
    from wa_stitch.rig.imported import refuse_to_replace

    path = checked_path(output, YAML_SUFFIXES, [*cameras, *hints.files])
    refuse_to_replace(path)
    views = view_settings(view, named)
    calibrator = make_calibrator(hints, calibration, views)
    addresses = checked_cameras(cameras, chosen, decoding, calibrator.like)
    if seconds and not all(address.is_recording for address in addresses):
        raise InputError("--seconds is for recordings. For live cameras, give --pool-s or --drive-s.")
    naming = partial(camera_names, calibrator.like, hints.like)
    with opened(addresses, decoding, timing, chosen, naming, seconds) as inputs:
        save(calibrate_and_print(inputs.sampler, calibrator, views), path)


@app.command()
@reporting_failures
@with_options(
    hints=HintOptions,
    calibration=CalibrationOptions,
    main=MainView,
    framing=View,
    named=NamedViews,
    outputs=OutputViews,
    live=PipelineOptions,
    rendering=StitcherOptions,
    video=RunOptions,
    chosen=InputOptions,
    console=ConsoleOptions,
)
def run(
    cameras: _Cameras,
    output: OutputArgument = None,
    rig: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A saved rig. Without it, the inputs are calibrated first."),
    ] = None,
    **options: Any,
) -> None:
    """Stitch recordings or live cameras into a panorama."""
    from wa_stitch.cli.run import Run

    Run(rig, **options).start(cameras, output)


@app.command("view")
@reporting_failures
@with_options(settings=View)
def change_view(
    rig: _RigFile,
    settings: View,
    name: Annotated[str, typer.Argument(help="The view to change or add.")] = PANORAMA,
    remove: Annotated[bool, typer.Option("--remove", help="Take the view out of the rig.")] = False,
) -> None:
    """Change, add or remove a view in a rig file. With no option, list its views."""
    from wa_stitch.cli.views import edit_views

    edit_views(rig, name, settings, remove)


@app.command()
@reporting_failures
def export(
    rig: _RigFile,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where to write.")],
    parent: Annotated[
        str, typer.Option(metavar="LINK", help="Your robot's link at the rig's origin, on the ground.")
    ] = "",
) -> None:
    """Write each camera's camera_info file, and a URDF of their poses."""
    from wa_stitch import Rig

    say(f"Wrote {', '.join(map(str, Rig.load(rig).export(output, parent)))}.")


@app.command()
@reporting_failures
def restore(
    rig: Annotated[Path, typer.Argument(metavar="RIG", help="A rig file that was calibrated again.")],
    name: Annotated[
        str, typer.Argument(help="An earlier rig's name or number. Without it, the newest.")
    ] = "",
    show: Annotated[bool, typer.Option("--list", help="Only list the earlier rigs, newest first.")] = False,
) -> None:
    """Go back to an earlier rig. The present one is kept too."""
    from wa_stitch.rig.store import RigStore

    store = RigStore(rig)
    say(
        "\n".join(store.earlier()) or "There are none."
        if show
        else f"Restored. {store.restore(name).summary}"
    )


@app.command()
@reporting_failures
def doctor(
    rig: Annotated[Path | None, typer.Option(metavar="FILE", help="The rig whose rate to measure.")] = None,
    model: Annotated[str, typer.Option(help="The network to check, as for calibrate.")] = "shipped",
    decoder: Annotated[str | None, typer.Option(help="The decoder to check, as for run.")] = None,
    encoder: Annotated[str | None, typer.Option(help="The encoder to check, as for run.")] = None,
    platform: Annotated[
        str | None, typer.Option(envvar="WA_PLATFORM", help="The profile whose codecs to check. Needs ROS.")
    ] = None,
    output: Annotated[
        str | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="The text file for a bug report.",
            show_default="$ROS_HOME/wa_stitch/doctor.txt",
        ),
    ] = None,
) -> None:
    """Check ROS, the GPU, the codecs and the model, and measure the rate to expect."""
    from wa_rectify.cli.destination import checked_path
    from wa_stitch import Rig
    from wa_stitch.doctor.command import run_checks
    from wa_stitch.rig.store import rig_path
    from wa_stitch.ros.launch.config_files import read_profile

    profile = read_profile(platform) if platform else {}
    codecs = decoder or profile.get("decoder"), encoder or profile.get("encoder")
    path = checked_path(output, [".txt"]) if output else rig_path("doctor", "/").with_suffix(".txt")
    run_checks(Rig.load(rig) if rig else None, model, *codecs, path)


def main() -> None:
    run_program(app)
