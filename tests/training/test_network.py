import numpy as np
import pytest
import torch
from torch.nn import functional as F

from wa_rectify.camera.parametric_lens import EQUIDISTANT
from wa_train.data.lenses import SimulatedLens, ideal_curve
from wa_train.frame import NODES, PX
from wa_train.network.camera_heads import radial_offsets
from wa_train.network.corrector import Corrector
from wa_train.network.flow_module import correlation_pyramid, look_up
from wa_train.network.swin import Block
from wa_train.network.tps import Spline, features_at, node_tensor
from wa_train.objective import (
    Objective,
    direction_loss,
    down_loss,
    grid_loss,
    lens_loss,
    sequence_loss,
)
from wa_train.settings import Losses


def test_a_spline_passes_through_its_points_and_keeps_an_affine_map():
    offsets = torch.randn(1, 25, 2, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(Spline(5, 9)(offsets).view(9, 9, 2)[::2, ::2], offsets.view(5, 5, 2))
    shear = torch.tensor([[0.1, 0.3], [-0.2, 0.05]])
    torch.testing.assert_close(Spline(10, NODES)(node_tensor(10) @ shear), node_tensor(NODES) @ shear)


def test_features_are_sampled_as_grid_sample_would():
    torch.manual_seed(0)
    features, points = torch.randn(2, 14, 14, 3), torch.rand(2, 50, 2) * 2.4 - 1.2
    wanted = F.grid_sample(features.permute(0, 3, 1, 2), points[:, None], "bilinear", "border", False)
    torch.testing.assert_close(features_at(features, points), wanted[:, :, 0].transpose(1, 2))


@pytest.mark.parametrize(("shifted", "reach"), [(False, 7), (True, 3)])
def test_a_corner_token_reaches_only_its_own_window(shifted, reach):
    torch.manual_seed(0)
    tokens = torch.randn(1, 14, 14, 8, requires_grad=True)
    Block(8, 4, 14, shifted)(tokens)[0, 0, 0].square().sum().backward()
    wanted = torch.zeros(14, 14, dtype=torch.bool)
    wanted[:reach, :reach] = True
    assert (tokens.grad[0].abs().sum(2) > 1e-12).equal(wanted)


def test_the_lens_heads_start_is_near_the_true_warp():
    lens = SimulatedLens.with_fov(16 / 9, 150, ideal_curve(EQUIDISTANT))
    grid = node_tensor(NODES)
    start = grid + radial_offsets(grid, torch.tensor([lens.shrink]), torch.tensor([lens.aspect]))
    assert (start - torch.tensor(lens.warp())).norm(dim=2).mean() < 0.5 * PX


def test_a_photograph_bounds_the_lens_and_leaves_the_pitch_free():
    bounds, unknown = torch.tensor([[[30.0, 80], [0.1, 0.1]]]), torch.zeros(1)
    losses = [lens_loss(torch.tensor([[fov, 0.1]]), torch.eye(2)[None], bounds, unknown) for fov in (50, 87)]
    assert losses == pytest.approx([0, 7 / 35 / 2])
    pitched, level, sigma = torch.tensor([[0, 0.96, 0.28]]), torch.tensor([[0.0, 1, 0]]), torch.ones(1)
    assert down_loss(pitched, sigma, level, unknown) == pytest.approx(0, abs=0.011)
    assert down_loss(-level, sigma, level, unknown) == pytest.approx(2, abs=0.01)
    assert down_loss(pitched, sigma, 0 * level, unknown) == 0


def test_the_down_loss_is_least_at_the_mean_error():
    down, truth = torch.tensor([[0.5, 0.75**0.5, 0]]), torch.tensor([[0.0, 1, 0]])
    losses = [down_loss(down, torch.tensor([sigma]), truth, torch.ones(1)) for sigma in (30.0, 20.0, 40.0)]
    assert np.argmin(losses) == 0


def test_the_correlation_peaks_where_a_cell_has_moved_to():
    target = torch.randn(1, 28, 28, 32, generator=torch.Generator().manual_seed(0))
    volume = correlation_pyramid(target.roll(2, dims=2), target)[0]
    line = (torch.arange(28) + 0.5) / 14 - 1
    window = look_up(volume, torch.stack(torch.meshgrid(line, line, indexing="xy"), 2)[None])[0, 10, 10]
    assert divmod(window.argmax().item(), 5) == (2, 4)


def test_the_losses_have_their_defined_values():
    straight = node_tensor(3)[None]
    kinked = straight.clone()
    kinked[0, 4, 1] = -1 / 3**0.5  # Turns the middle row by 60°, and leaves the five other lines straight.
    assert grid_loss(straight) == pytest.approx(0, abs=1e-6)
    assert grid_loss(kinked) == pytest.approx(0.5 / 6)
    flow = torch.ones(1, 9, 2)
    assert sequence_loss([flow + 16 * PX, flow - 8 * PX], flow) == pytest.approx(0.8 * 2 + 1)
    assert direction_loss(flow, 3 * flow) == pytest.approx(0, abs=1e-3)
    assert direction_loss(flow, -flow) == pytest.approx(2, abs=1e-3)


def test_the_lens_loss_is_least_at_the_errors_real_covariance():
    torch.manual_seed(0)
    real = torch.tensor([[100, 0.3], [0.3, 0.0025]])
    errors = torch.distributions.MultivariateNormal(torch.zeros(2), real).sample((4000,))
    guesses = [real, 2 * real, real / 2, real * torch.eye(2)]
    losses = [
        lens_loss(errors, guess.expand(4000, 2, 2), torch.zeros(4000, 2, 2), 1).mean() for guess in guesses
    ]
    assert np.argmin(losses) == 0


@pytest.mark.parametrize("part", ["ced", "focus", "attention", "decoder", "lens_start"])
def test_each_part_can_be_switched_off_and_changes_the_warp(part, network, batch):
    without = Corrector(network.settings.model_copy(update={part: False}))
    assert not without.load_state_dict(network.state_dict(), strict=False).missing_keys
    with torch.no_grad():
        assert 1e-6 < (network(*batch.inputs).warp - without(*batch.inputs).warp).abs().max() < 2


def test_the_second_phase_adds_the_flow_parts_and_then_every_weight_learns(network, tiny, batch):
    objective = Objective(network, tiny.model_copy(update={"losses": Losses()}))
    objective.flow_module.change.weight.data.normal_(0, 0.03)

    def idle_after(with_flow):
        losses = objective(batch, with_flow)
        sum(losses.values()).backward()
        assert ("flow" in losses) == with_flow and losses["perceptual"] > 0
        gradients = {name: p.grad for name, p in objective.named_parameters() if p.requires_grad}
        return {name for name, gradient in gradients.items() if gradient is None or not gradient.any()}

    flow_parts = {
        name for name, _ in objective.named_parameters() if "decoder" in name or "flow_module" in name
    }
    assert idle_after(with_flow=False) == flow_parts
    assert not idle_after(with_flow=True)
