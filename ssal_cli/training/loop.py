"""The training loop: the only one, for every method, tuning mode and device."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ssal_cli.classifier.network import Network, load_trained_state, trained_state
from ssal_cli.common.errors import SsalError
from ssal_cli.common.progress import note, track, warn
from ssal_cli.compute import ranks
from ssal_cli.compute.devices import seed_torch, upload
from ssal_cli.compute.memory import free_bytes, retried
from ssal_cli.data.batch import Minibatch, Task, View
from ssal_cli.methods.base import momentum_for
from ssal_cli.training.config import Stage
from ssal_cli.training.cuda_graph import Replayed
from ssal_cli.training.curves import Recorder
from ssal_cli.training.feeds import Feed, ImageFeed
from ssal_cli.training.objective import Objective
from ssal_cli.training.optimize import WeightAverage, build_optimizer, rate_factor, statistics
from ssal_cli.training.parallel import Shares, replicated
from ssal_cli.training.sampler import Sampler, in_proportion

CHECK_EVERY = 25
"""Steps between looks at the device's numbers. Within a step nothing waits for the device."""
TEACHER_MOMENTUM = 0.999
FEW_FOR_BATCH_NORM = 4
"""Labelled images on a rank."""


class Loop:
    """All that is random in a step follows from the seed and the step's number."""

    def __init__(
        self,
        objective: Objective,
        feed: Feed,
        task: Task,
        stage: Stage,
        seed: tuple[int, ...],
        draw_weights: Tensor,
        cuda_graph: bool,
    ) -> None:
        self.objective, self.feed, self.stage, self.seed = objective.train(), feed, stage, seed
        self.step, self.recorder = 0, Recorder(stage.steps)
        self._replica: nn.Module = objective
        self._statistics = statistics(objective.network)
        self._rows, self._targets = task.labeled_rows.numpy(), task.targets.numpy()
        self._labeled = Sampler(np.arange(len(self._rows)), stage.labeled_batch, (*seed, 0))
        pool = in_proportion(draw_weights.numpy())
        self._unlabeled = Sampler(pool, stage.labeled_batch * stage.unlabeled_ratio, (*seed, 1))

        self.optimizer = build_optimizer(objective, stage)
        self._scaler = torch.GradScaler(feed.device.type, enabled=objective.precision == torch.float16)
        needs_teacher = any(method.needs_teacher for method in objective.methods)
        momentum = stage.ema or (TEACHER_MOMENTUM if needs_teacher else 0)
        self._average = (
            WeightAverage(objective.network, momentum_for(stage.steps, momentum)) if momentum else None
        )
        self._progress = torch.zeros((), device=feed.device)
        self._finite = torch.ones((), dtype=torch.bool, device=feed.device)
        self._is_graph = cuda_graph and feed.device.type == "cuda"
        self._gradients = Replayed(self.backward) if self._is_graph else self.backward
        self._limit_micro_batches()

    @property
    def result(self) -> Network:
        return self._average.network if self._average and self.stage.ema else self.objective.network

    def run(self, description: str, after_step: Callable[[], None]) -> None:
        if self._statistics and ranks.count() > max(1, self.stage.labeled_batch / FEW_FOR_BATCH_NORM):
            warn(
                f"Batch norm sees only its own process's share of a batch, and {self.stage.labeled_batch} "
                f"labelled images are few for {ranks.count()} processes. Raise labeled_batch with --set."
            )
        self._replica = replicated(self.objective, self.feed.device)
        with track(description, self.stage.steps - self.step) as advance:
            while self.step < self.stage.steps:
                self.advance()
                due = self.step % CHECK_EVERY == 0 or self.step == self.stage.steps
                advance(1, self.check() if due else None)
                after_step()
        self._replica = self.objective  # The methods' heads go on to the next stage's wrapper.

    def advance(self) -> None:
        retried(self._compute_gradients, self._make_room)
        ranks.average(self._statistics)
        for group in self.optimizer.param_groups:
            group["lr"] = group["peak"] * rate_factor(self.step, self.stage)
        self._scaler.step(self.optimizer)
        self._scaler.update()
        if self._average:
            self._average.update()
        losses = {f"loss/{name}": value for name, value in self.objective.losses.items()}
        self.recorder.add(self.step, losses | self.objective.statistics)
        self.step += 1

    def batch(self) -> Minibatch:
        labeled, visits = self._labeled.draw(self.step)
        unlabeled, epochs = self._unlabeled.draw(self.step)
        own: dict[View, Tensor] = {}
        sizes, probe = {}, None
        for view in self.objective.views:
            rng = np.random.default_rng([*self.seed, 3, self.step, list(View).index(view)])
            drawn, seen = (self._rows[labeled], visits) if view.labeled else (unlabeled, epochs)
            sizes[view], share = len(drawn), ranks.share(len(drawn))
            if view is View.PROBE and isinstance(self.feed, ImageFeed):
                own[view], made = self.feed.probe(drawn, rng, share)
                probe = ranks.gather(made, len(drawn))
            else:
                own[view] = self.feed.view(view, drawn, seen, rng, share)
        numbers = upload(
            np.concatenate([labeled, visits, self._targets[labeled], unlabeled]), self.feed.device
        )
        places, counts, targets, rows = numbers.split([len(labeled)] * 3 + [len(unlabeled)])
        return Minibatch(
            own if ranks.count() == 1 else Shares(own, sizes), places, counts, targets, rows, probe
        )

    def _compute_gradients(self) -> None:
        seed_torch(self.feed.device, *self.seed, 2, self.step)
        self._progress.fill_(self.step / self.stage.steps)
        batch = self.batch()
        if self.step + 1 < self.stage.steps:
            self.feed.expect(self._coming_rows())
        self._gradients(batch)

    def _limit_micro_batches(self) -> None:
        """A CUDA graph cannot hold the random state that a repeated pass needs, so it takes a step whole."""
        if self._is_graph or not isinstance(self.feed, ImageFeed):
            return
        if self.stage.micro_batch:
            self.objective.micro_batches.limit = self.stage.micro_batch
        elif (free := free_bytes(self.feed.device)) is not None:
            side = self.feed.image_size
            self.objective.fit_into(free, torch.zeros(3, side, side, device=self.feed.device))

    def _make_room(self) -> bool:
        """One rank cannot repeat a step by itself: the others are waiting in the middle of it."""
        if self._is_graph or ranks.count() > 1 or not isinstance(self.feed, ImageFeed):
            return False
        if self.feed.release():
            return True
        micro_batches = self.objective.micro_batches
        if halved := micro_batches.halve():
            note(f"Out of memory. Going on with the same batch, in parts of at most {micro_batches.limit}.")
        return halved

    def _coming_rows(self) -> Iterator[np.ndarray]:
        """This rank's rows in the next step. A feed that holds the whole pool never draws them."""
        for labeled in {view.labeled for view in self.objective.views}:
            drawn = (self._labeled if labeled else self._unlabeled).draw(self.step + 1)[0]
            yield (self._rows[drawn] if labeled else drawn)[ranks.share(len(drawn))]

    def backward(self, batch: Minibatch) -> None:
        """Leave the gradients of this batch's losses in the weights."""
        self.optimizer.zero_grad()
        teacher = self._average.network if self._average else None
        loss = torch.stack(
            list(self._replica(batch, self._progress, self.stage.steps, teacher).values())
        ).sum()
        self._finite &= loss.isfinite()
        self._scaler.scale(loss).backward()

    def check(self) -> str:
        """Stop if the run has diverged; otherwise say how it is doing."""
        if not (self._finite & self.objective.network.head.weight.isfinite().all()):
            raise SsalError(
                f"The loss stopped being finite by step {self.step}, so no model was saved. "
                "Lower the learning rates with --set, or try --set precision=float32."
            )
        self.recorder.flush()
        used = self.objective.recent.read().used
        return "" if used is None else f"{used:.0%} of unlabelled images used"

    def state_dict(self) -> dict[str, Any]:
        self.check()
        return {
            "step": self.step,
            "objective": trained_state(self.objective),
            "average": trained_state(self._average.network) if self._average else None,
            "optimizer": self.optimizer.state_dict(),
            "scaler": self._scaler.state_dict(),
            "curves": self.recorder.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.step = state["step"]
        load_trained_state(self.objective, state["objective"])
        if self._average:
            load_trained_state(self._average.network, state["average"])
        self.optimizer.load_state_dict(state["optimizer"])
        if state["scaler"]:  # Empty if the run began in a precision that needs no scaling.
            self._scaler.load_state_dict(state["scaler"])
        self.recorder.load_state_dict(state["curves"])
