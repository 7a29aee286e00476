"""The training loop: resumable, on any number of processes."""

import json
import math
import sys
import time
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.data import DataLoader

from wa_rectify.errors import InputError
from wa_train import checkpoint
from wa_train.data.replay import ReplayBuffer
from wa_train.data.samples import Batches, Sample
from wa_train.data.scenes import Scenes
from wa_train.network.corrector import Corrector
from wa_train.objective import Objective
from wa_train.optimizers import optimizers
from wa_train.pruning import prunable_weights
from wa_train.settings import Training
from wa_train.validation import calibrate_uncertainty, predict, reset_uncertainty, view_errors

STATE_FILE = "state.pt"

_LAST_RATE = 0.01
_MAX_GRADIENT = 20.0
_STEPS_A_REPORT = 50


@dataclass
class Progress:
    step: int = 0
    share: float = 0.0
    """Of the run, by steps or by the clock."""


def rate_factor(share: float, warm_up: float) -> float:
    """A linear rise, then a cosine fall to a hundredth."""
    if share < warm_up:
        return max(share / warm_up, _LAST_RATE)
    return _LAST_RATE + (1 - _LAST_RATE) * (1 + math.cos(math.pi * (share - warm_up) / (1 - warm_up))) / 2


class Run:
    """Trains `network` in `folder`, going on from the state there if there is one."""

    def __init__(
        self,
        network: Corrector,
        scenes: Scenes,
        settings: Training,
        folder: Path,
        teacher: Corrector | None = None,
    ) -> None:
        self.network, self.settings, self.folder = network, settings, folder
        self.scenes, self.held_out = scenes.split(settings.held_out)
        # The flow parts are idle in the first phase.
        sharing = DistributedDataParallelKwargs(find_unused_parameters=True, broadcast_buffers=False)
        self.accelerator = Accelerator(
            cpu=not torch.cuda.is_available(),
            mixed_precision="bf16" if settings.bf16 else "no",
            kwargs_handlers=[sharing],
        )
        network.encoder.swin.freeze(settings.frozen_stages)
        reset_uncertainty(network)
        self.objective = Objective(network, settings, teacher).to(self.accelerator.device)
        self.optimizers = optimizers(self.objective, settings)
        self.progress = self._resume()

    def finish(self) -> None:
        settings, progress = self.settings, self.progress
        objective = self.accelerator.prepare(self.objective)
        seed = settings.seed, self.accelerator.process_index
        batches = Batches(self.scenes, math.ceil(settings.batch / settings.reuse), settings.mixture, seed)
        replay = ReplayBuffer(settings.batch)
        steps = range(progress.step, sys.maxsize)
        on_gpu = self.accelerator.device.type == "cuda"
        loader = DataLoader(batches, None, sampler=steps, num_workers=settings.workers, pin_memory=on_gpu)
        totals: dict[str, Tensor] = {}
        saved = ticked = time.monotonic()
        for batch in loader:
            if progress.share >= 1:
                break
            batch = batch.to(self.accelerator.device)
            losses = self._step(objective, replay.exchange(batch) if settings.reuse > 1 else batch)
            totals = {name: totals.get(name, 0) + loss.detach() for name, loss in losses.items()}
            now = time.monotonic()
            # The first step waits for the workers and the compiler, and would use up the warm-up.
            self._advance(now - ticked if progress.step > steps.start else 0.0)
            ticked = now
            if progress.step % _STEPS_A_REPORT == 0:
                self._log({name: round(total.item() / _STEPS_A_REPORT, 3) for name, total in totals.items()})
                totals.clear()
                self._require_finite()
            if now - saved >= 60 * settings.save_minutes and progress.share < 1:
                self._save()
                saved = time.monotonic()
        self._save()
        self.accelerator.end_training()

    def _step(self, objective: nn.Module, batch: Sample) -> dict[str, Tensor]:
        second_phase = self.progress.share >= self.settings.tps_only
        factor = rate_factor(self.progress.share, self.settings.warm_up)
        peaks = self.settings.encoder_rate, self.settings.rate
        losses = objective(batch, second_phase)
        self.accelerator.backward(sum(losses.values()))
        self.accelerator.clip_grad_norm_(objective.parameters(), _MAX_GRADIENT)
        for optimizer in self.optimizers:
            for group, peak in zip(optimizer.param_groups, peaks, strict=True):
                group["lr"] = factor * peak
            optimizer.step()
            optimizer.zero_grad()
        if second_phase and self.settings.l1_penalty:
            # Applied to the weights, as AdamW applies its decay: in the loss, Adam would rescale it away.
            pull = self.settings.l1_penalty * factor * self.settings.encoder_rate
            for weight in prunable_weights(self.network):
                weight.data = F.softshrink(weight.data, pull)
        return losses

    def _advance(self, seconds: float) -> None:
        self.progress.step += 1
        if self.settings.minutes is None:
            self.progress.share = self.progress.step / self.settings.steps
            return
        if self.accelerator.num_processes > 1:
            own = torch.tensor(seconds, device=self.accelerator.device)
            seconds = self.accelerator.reduce(own, "mean").item()
        self.progress.share += seconds / (60 * self.settings.minutes)

    def _resume(self) -> Progress:
        if not (self.folder / STATE_FILE).exists():
            return Progress()
        state = checkpoint.read(self.folder / STATE_FILE, "optimizers")
        try:
            self.objective.load_state_dict(state["objective"])
            for optimizer, saved in zip(self.optimizers, state["optimizers"], strict=True):
                optimizer.load_state_dict(saved)
        except (RuntimeError, ValueError):
            raise InputError(
                f"{self.folder} holds a run of another network. Use that run's settings, or a new folder."
            ) from None
        return Progress(**state["progress"])

    def _require_finite(self) -> None:
        if not torch.stack([weight.isfinite().all() for weight in self.network.parameters()]).all():
            raise InputError(
                f"Training has diverged by step {self.progress.step}. Any earlier checkpoint is kept. "
                "Go on from it with a lower rate, or with compile or bf16 off."
            )

    def _save(self) -> None:
        self._require_finite()
        if not self.accelerator.is_main_process:
            return
        state = {
            "objective": self.objective.state_dict(),
            "optimizers": [optimizer.state_dict() for optimizer in self.optimizers],
            "progress": asdict(self.progress),
        }
        checkpoint.write(state, self.folder / STATE_FILE)
        with self.accelerator.autocast():
            errors = view_errors(
                partial(predict, self.network), self.held_out, self.settings.validation_views
            )
        calibrate_uncertainty(self.network, errors)
        checkpoint.save_network(self.network, self.folder / "network.pt")
        reset_uncertainty(self.network)
        self._log({"held_out": errors.summary()})

    def _log(self, values: dict[str, object]) -> None:
        self.accelerator.print(
            json.dumps({"step": self.progress.step, "done": round(self.progress.share, 3), **values}),
            flush=True,
        )
