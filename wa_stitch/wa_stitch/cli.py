"""The `wa-stitch` command. What is slow to import is imported late, so that help comes at once."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from wa_rectify.commands.options import with_options
from wa_rectify.commands.terminal import reporting_failures, say
from wa_rectify.errors import InputError
from wa_stitch.view import View

app = typer.Typer(
    help="One straight, seamless panorama from wide-angle cameras, with no checkerboard.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

_Cameras = Annotated[
    list[str], typer.Argument(metavar="CAMERAS", help="An image or a video from each of two or more cameras.")
]
_CameraInfo = Annotated[
    list[str] | None,
    typer.Option(
        metavar="FILE",
        help="A lens to keep as it is, as ROS camera_info YAML. Give it once for each camera, in order; "
        "auto estimates that camera's lens.",
    ),
]


@app.command()
@reporting_failures
@with_options("view", View)
def demo(
    view: View,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where to write.")] = Path(
        "out/demo"
    ),
    seconds: Annotated[float, typer.Option(min=0.1, max=600, help="The length of the videos.")] = 4.0,
) -> None:
    """Stitch a drawn street blind, and compare with the truth."""
    from wa_stitch.demo.show import show

    show(output, seconds, view)


@app.command()
@reporting_failures
@with_options("view", View)
def calibrate(
    cameras: _Cameras,
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="FILE", help="The rig file to write, as YAML.")
    ],
    view: View,
    camera_info: _CameraInfo = None,
) -> None:
    """Find the lenses and camera angles, and save them as a rig."""
    from wa_rectify.commands.outputs import YAML_SUFFIXES, checked_output
    from wa_stitch.offline import calibrated, open_cameras

    path = checked_output(output, YAML_SUFFIXES, [*cameras, *(camera_info or [])])
    calibrated(open_cameras(cameras), camera_info or [], view).save(path)
    say(f"Wrote {path}.")


@app.command()
@reporting_failures
@with_options("view", View)
def run(
    cameras: _Cameras,
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="FILE", help="The image or video to write.")
    ],
    view: View,
    rig: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A saved rig. Without it, the inputs are calibrated first."),
    ] = None,
    camera_info: _CameraInfo = None,
) -> None:
    """Stitch images or videos into a panorama."""
    from wa_rectify.commands.outputs import checked_picture_output
    from wa_stitch.offline import calibrated, loaded, open_cameras, stitch

    if rig and camera_info:
        raise InputError("A rig already holds its lenses. Give --rig or --camera-info, but not both.")
    footage = open_cameras(cameras)
    path = checked_picture_output(output, footage, [rig, *(camera_info or [])])
    stitch(footage, loaded(rig, footage, view) if rig else calibrated(footage, camera_info or [], view), path)


def main() -> None:
    app()
