"""The `wa-train` command."""

import json
import sys
from pathlib import Path
from typing import Annotated

import torch
import typer

from wa_rectify.errors import InputError, WaError
from wa_rectify.io.files.access import read_yaml
from wa_rectify.options.base import validated
from wa_train import checkpoint, pruning
from wa_train import export as onnx_file
from wa_train.data.paper_warps import KINDS
from wa_train.data.samples import Batches
from wa_train.data.scenes import Scenes
from wa_train.network.corrector import Corrector
from wa_train.protocol import paper_scores
from wa_train.settings import Training, described
from wa_train.training import Run
from wa_train.validation import view_errors

_REFIT_BATCHES = _REFIT_BATCH = 16

app = typer.Typer(
    help="Train the correction network.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

Images = Annotated[Path, typer.Argument(help="A folder of 2:1 panoramas, photographs, or both.")]
Network = Annotated[Path, typer.Argument(help="The network.pt of a run.")]
Folder = Annotated[Path, typer.Argument(help="The run's folder. A run that is there already is resumed.")]
Config = Annotated[Path | None, typer.Option(help="A YAML file of settings. `wa-train settings` lists them.")]


@app.command()
def train(
    images: Images,
    run: Folder,
    config: Config = None,
    start: Annotated[
        Path | None, typer.Option(help="The network.pt of another run, or an exported model, to go on from.")
    ] = None,
) -> None:
    """Train a network, and write RUN/network.pt."""
    _require_apart(start, run)
    settings, scenes = _settings(config), Scenes.load(images)
    torch.manual_seed(settings.seed)
    network = _load(start) if start else checkpoint.new_network(settings.network)
    Run(network, scenes, settings, run).finish()


@app.command()
def prune(
    network: Network,
    images: Images,
    run: Folder,
    keep: Annotated[float, typer.Option(min=0, max=1, help="ω: the share of the parameters to keep.")] = 0.5,
    config: Config = None,
) -> None:
    """Prune a network, distil the whole one into it, and write RUN/network.pt."""
    _require_apart(network, run)
    settings, teacher, scenes = _settings(config), _load(network), Scenes.load(images)
    torch.manual_seed(settings.seed)
    student = _load(network)
    batches = Batches(scenes.split(settings.held_out)[0], _REFIT_BATCH, settings.mixture, (settings.seed,))
    pruning.prune(student, keep, (batches[index] for index in range(_REFIT_BATCHES)))
    print(f"Kept {pruning.parameter_count(student):,} of {pruning.parameter_count(teacher):,} parameters.")
    Run(student, scenes, settings, run, teacher).finish()


@app.command()
def export(network: Network, model: Annotated[Path, typer.Argument(help="The ONNX file to write.")]) -> None:
    """Write a network as ONNX."""
    if model.suffix != ".onnx":
        raise InputError(f"{model} does not end in .onnx. Give the network first, then the file to write.")
    loaded = checkpoint.load_network(network)
    onnx_file.export(loaded, model)
    print(f"{model}: {pruning.parameter_count(loaded):,} parameters, {model.stat().st_size / 1e6:.1f} MB")


@app.command()
def evaluate(
    model: Annotated[Path, typer.Argument(help="An ONNX file from `export`.")],
    images: Images,
    views: Annotated[int, typer.Option(min=1, help="Views to draw of the panoramas.")] = 480,
    every: Annotated[int, typer.Option(min=1, help="Use only every nth photograph.")] = 1,
) -> None:
    """Score a model: on panoramas through random lenses, and on photographs by the paper's protocol."""
    predictor, scenes = onnx_file.ExportedNetwork(model), Scenes.load(images)
    if scenes.panoramas:
        print(json.dumps(view_errors(predictor, scenes, views).summary()))
    for border in (True, False) if scenes.photos else ():
        for kind in KINDS:
            scores = paper_scores(predictor, scenes.photos[::every], kind, border)
            columns = (f"{name} {score.psnr_db:5.2f} dB {score.ssim:.3f}" for name, score in scores.items())
            print(f"{kind:10} {'border' if border else 'no border':9}", *columns, sep=" | ", flush=True)


@app.command("settings")
def show_settings() -> None:
    """Print every setting with its default, as YAML to start a --config file from."""
    print(*described(Training()), sep="\n")


def _load(path: Path) -> Corrector:
    return onnx_file.load_network(path) if path.suffix == ".onnx" else checkpoint.load_network(path)


def _require_apart(network: Path | None, run: Path) -> None:
    if network and network.resolve().parent == run.resolve():
        raise InputError(f"A run in {run} would overwrite {network}. Give a new folder.")


def _settings(config: Path | None) -> Training:
    return (
        validated(Training, read_yaml(config, "training configuration"), str(config))
        if config
        else Training()
    )


def main() -> None:
    try:
        app()
    except WaError as error:
        sys.exit(f"Error: {error}")
