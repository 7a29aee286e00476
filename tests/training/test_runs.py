import json
import os
import socket
import subprocess
import sys

import pytest
import torch
import yaml
from typer.testing import CliRunner

from wa_rectify.errors import InputError
from wa_train import checkpoint
from wa_train.cli import app
from wa_train.data.samples import Batches
from wa_train.objective import Objective
from wa_train.optimizers import optimizers
from wa_train.settings import Training
from wa_train.training import Run, rate_factor
from wa_train.validation import ViewErrors, calibrate_uncertainty


def wa_train(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


def written(settings, folder):
    (folder / "config.yaml").write_text(settings.model_dump_json())
    return folder / "config.yaml"


def fresh(settings):
    torch.manual_seed(0)
    return checkpoint.new_network(settings.network)


def test_the_rate_warms_up_and_then_falls_to_a_hundredth():
    assert [rate_factor(share, 0.2) for share in (0.1, 0.2, 0.6, 1)] == pytest.approx([0.5, 1, 0.505, 0.01])


def test_training_lowers_the_loss(tiny, scenes, batch, tmp_path, monkeypatch):
    monkeypatch.setattr(Batches, "__getitem__", lambda self, index: batch)
    settings = tiny.model_copy(update={"steps": 15, "rate": 5e-3})
    run = Run(fresh(settings), scenes, settings, tmp_path)
    before = run.objective(batch, True)
    run.finish()
    after = run.objective(batch, True)
    for name in ("warp", "lens", "down", "perspective"):
        assert after[name] < 0.9 * before[name], name


def test_muon_moves_every_direction_of_a_matrix_about_equally(tiny, network, batch):
    settings = tiny.model_copy(update={"muon": True})
    objective, layer = Objective(network, settings), network.encoder.focus.mlp.fc1
    before = layer.weight.detach().clone()
    sum(objective(batch, False).values()).backward()
    optimizers(objective, settings)[0].step()
    gradient, step = (torch.linalg.svdvals(own) for own in (layer.weight.grad, layer.weight - before))
    assert step[0] / step[8] < 2 < gradient[0] / gradient[8]


def test_an_interrupted_run_ends_as_an_unbroken_one(tiny, scenes, tmp_path):
    settings = tiny.model_copy(update={"save_minutes": 0, "validation_views": 1})
    Run(fresh(settings), scenes, settings, tmp_path / "whole").finish()

    def interrupt(*_):
        if broken.progress.step == 2:
            raise KeyboardInterrupt

    broken = Run(fresh(settings), scenes, settings, tmp_path / "broken")
    broken.objective.register_forward_pre_hook(interrupt)
    with pytest.raises(KeyboardInterrupt):
        broken.finish()
    resumed = Run(fresh(settings), scenes, settings, tmp_path / "broken")
    assert resumed.progress.step == 2
    resumed.finish()
    whole, mended = (checkpoint.load_network(tmp_path / name / "network.pt") for name in ("whole", "broken"))
    torch.testing.assert_close(mended.state_dict(), whole.state_dict())

    other = settings.network.model_copy(update={"focus": False})
    with pytest.raises(InputError, match="another network"):
        Run(checkpoint.new_network(other), scenes, settings, tmp_path / "whole")


def test_a_run_that_diverges_stops_and_keeps_its_checkpoint(tiny, scenes, tmp_path):
    settings = tiny.model_copy(update={"save_minutes": 0, "validation_views": 1})
    run = Run(fresh(settings), scenes, settings, tmp_path)
    weight = next(own for own in run.network.parameters() if own.requires_grad)
    weight.register_hook(lambda gradient: gradient * (torch.nan if run.progress.step == 1 else 1))
    with pytest.raises(InputError, match="diverged by step 2"):
        run.finish()
    assert all(own.isfinite().all() for own in checkpoint.load_network(tmp_path / "network.pt").parameters())
    assert Run(fresh(settings), scenes, settings, tmp_path).progress.step == 1


def test_calibration_puts_68_percent_of_the_errors_within_one_sigma(network):
    sigmas = torch.linspace(0, 1, 101)[:, None] * torch.tensor([3, 0.5, 2])
    calibrate_uncertainty(network, ViewErrors(None, None, sigmas))
    assert network.lens_head.inflation.tolist() == pytest.approx([3 * 0.683, 0.5 * 0.683])
    assert network.down_head.inflation.item() == pytest.approx(2 * 0.683)


def test_two_processes_average_the_gradients_of_their_own_batches(tiny, images, scenes, tmp_path):
    settings = tiny.model_copy(update={"steps": 1})
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    launch = f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
    train = ["-m", "wa_train", "train", images, tmp_path, "--config", written(settings, tmp_path)]
    local = {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    subprocess.run([sys.executable, *launch.split(), *train], env=os.environ | local, check=True, timeout=300)

    objective = Objective(fresh(settings), settings)
    trained_on = scenes.split(settings.held_out)[0]
    for process in (0, 1):
        batch = Batches(trained_on, settings.batch, settings.mixture, (0, process))[0]
        sum(objective(batch, False).values()).backward()
    # After one step, Adam's momentum points along the gradient.
    moments = checkpoint.read(tmp_path / "state.pt", "optimizers")["optimizers"][1]["state"].values()
    *_, found = (
        moment["exp_avg"] for moment in moments if moment["exp_avg"].shape == (3, tiny.network.width)
    )
    wanted = objective.perspective[1].weight.grad
    torch.testing.assert_close(found / found.norm(), wanted / wanted.norm(), atol=1e-4, rtol=0)


def test_the_commands_lead_from_a_folder_of_images_to_scores(tiny, images, tmp_path):
    config, model = written(tiny, tmp_path), tmp_path / "model.onnx"
    wa_train("train", images, tmp_path / "whole", "--config", config)
    wa_train(
        "prune", tmp_path / "whole/network.pt", images, tmp_path / "small", "--keep", 0.9, "--config", config
    )
    wa_train("export", tmp_path / "small/network.pt", model)
    views, *table = wa_train("evaluate", model, images, "--views", 8, "--every", 2).splitlines()
    assert 1 < json.loads(views)["fov_deg"] < 60
    assert [row.split()[0] for row in table] == ["wide-angle", "fisheye", "irregular"] * 2


def test_a_run_can_start_from_another_network(tiny, network, images, tmp_path):
    network.lens_head.mean.bias.data.fill_(7)
    checkpoint.save_network(network, tmp_path / "network.pt")
    config = written(tiny.model_copy(update={"steps": 1}), tmp_path)
    wa_train("train", images, tmp_path / "more", "--start", tmp_path / "network.pt", "--config", config)
    bias = checkpoint.load_network(tmp_path / "more/network.pt").lens_head.mean.bias
    assert bias.tolist() == pytest.approx([7, 7], abs=0.01)


def test_the_printed_settings_are_the_defaults_as_yaml():
    assert Training(**yaml.safe_load(wa_train("settings"))) == Training()


def test_bad_input_is_explained(images, tmp_path):
    (tmp_path / "config.yaml").write_text("stepz: 3")
    (tmp_path / "network.pt").write_text("not a network")
    for arguments, message in [
        (["train", images, tmp_path, "--config", tmp_path / "config.yaml"], "did you mean 'steps'"),
        (["export", tmp_path / "network.pt", tmp_path / "model.onnx"], "damaged"),
        (["export", tmp_path / "none.pt", tmp_path / "model.onnx"], "does not exist"),
        (["export", tmp_path / "model.onnx", tmp_path / "network.pt"], "network first"),
        (["prune", tmp_path / "network.pt", images, tmp_path], "would overwrite"),
        (["train", images, tmp_path, "--start", tmp_path / "network.pt"], "would overwrite"),
        (["evaluate", tmp_path / "network.pt", images], "not an ONNX model"),
    ]:
        with pytest.raises(InputError, match=message):
            wa_train(*arguments)
