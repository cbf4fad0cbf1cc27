"""A whole training run: which stages and generations go through the loop, and in what order."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor

from ssal_cli.classifier.network import Network, calibration_sample
from ssal_cli.common.errors import SsalError, UsageError, out_of_memory
from ssal_cli.common.progress import note
from ssal_cli.compute import ranks
from ssal_cli.compute.devices import pick_precision, seed_torch
from ssal_cli.data.augment import Augment, AugmentConfig
from ssal_cli.data.batch import Task, View
from ssal_cli.data.images import Images
from ssal_cli.encoders.lora import add_lora
from ssal_cli.features.store import Features, ReadyFeatures
from ssal_cli.geometry.graph import Remember, compute_afresh
from ssal_cli.methods import load_method
from ssal_cli.methods.base import Method
from ssal_cli.methods.ctaugment import CTAugment
from ssal_cli.methods.realign import Realign
from ssal_cli.training.checkpoint import Checkpoint
from ssal_cli.training.config import TrainConfig
from ssal_cli.training.curves import Curves, Recorder
from ssal_cli.training.feeds import FeatureFeed, Feed, ImageFeed
from ssal_cli.training.loop import Loop
from ssal_cli.training.objective import Objective
from ssal_cli.training.predict import Predictor
from ssal_cli.training.pseudo_labels import PseudoLabels


@dataclass
class Trained:
    """The result of a run."""

    predictor: Predictor
    steps: int
    """Of all stages."""
    resumed_at: int | None
    pseudo_labels: PseudoLabels
    curves: Curves
    log: dict[str, float]
    """The last step's losses and statistics."""


def attach_encoder(network: Network, config: TrainConfig) -> None:
    """Give a network that was trained on cached features its backbone, with LoRA."""
    network.encoder = config.encoder.load(config.network.drop_path)
    add_lora(network.encoder.body, config.network.lora_rank)


class Trainer:
    """`phases` names the stages in order: one for each generation of the method, and then LoRA's."""

    def __init__(
        self,
        config: TrainConfig,
        task: Task,
        features: Features,
        images: Images | None,
        device: torch.device,
        remember: Remember = compute_afresh,
    ) -> None:
        self.config, self.task, self.device = config, task, device
        self.precision = pick_precision(device, config.precision)
        self._features, self._images, self._remember = features, images, remember
        if config.cuda_graph and ranks.count() > 1:
            raise UsageError("A step that spans several processes cannot be a CUDA graph. Drop cuda_graph.")
        # Built once without sizes, so that a pairing that cannot work is refused before any long job.
        method = self._methods(width=4)[0]
        first = "full" if config.tune == "full" else "head"
        self.phases = [first] * method.generations
        if config.tune == "lora":
            self.phases.append("lora")
        self._generations = method.generations
        self._recorders: list[Recorder] = []
        """Of the stages that have ended."""

    def run(self, checkpoint: Checkpoint | None = None) -> Trained:
        saved = checkpoint.load() if checkpoint else None
        start = saved["phase"] if saved else 0
        draw_weights = saved["draw_weights"] if saved else torch.ones(self.task.pool_size)
        resumed_at = self._steps_before(start) + saved["loop"]["step"] if saved else None
        self._recorders = [Recorder(getattr(self.config, mode).steps) for mode in self.phases[:start]]
        for recorder, curves in zip(self._recorders, saved["curves"] if saved else (), strict=True):
            recorder.load_state_dict(curves)
        loop = None
        for phase in range(start, len(self.phases)):
            if loop and phase < self._generations:
                seed_torch(self.device, self.config.seed, phase, 1)
                weights = loop.objective.methods[0].relabel(self._predictor(loop.result, loop.feed), phase)
                if weights is not None:  # Rounding may differ between machines, and the batches must not.
                    draw_weights = ranks.from_lead(weights.float().cpu)
            loop = self.build_loop(phase, draw_weights, previous=loop)
            if saved and phase == start:
                note(f"Resuming at step {resumed_at:,}.")
                loop.load_state_dict(saved["loop"])
            else:
                for method in loop.objective.methods:
                    method.prepare(self._predictor(loop.objective.network, loop.feed))
            try:
                self._fit(loop, phase, draw_weights, checkpoint)
            except (MemoryError, RuntimeError) as error:
                if not out_of_memory(error):
                    raise
                raise self._too_large(self.phases[phase]) from None
            self._recorders.append(loop.recorder)
        assert loop is not None
        trained = Trained(
            predictor=self._predictor(loop.result, loop.feed),
            steps=self._steps_before(len(self.phases)),
            resumed_at=resumed_at,
            pseudo_labels=loop.objective.recent.read(),
            curves=Curves.joined([recorder.curves() for recorder in self._recorders]),
            log={name: float(value) for name, value in loop.objective.log.items()},
        )
        refits = self.config.tune == "lora" and self.config.network.refit_confidence
        return self._refit(trained) if refits else trained

    def build_loop(self, phase: int, draw_weights: Tensor, previous: Loop | None = None) -> Loop:
        """LoRA continues from the previous network. Methods keep their state from phase to phase."""
        config, mode = self.config, self.phases[phase]
        seed_torch(self.device, config.seed, phase)
        network = previous.result if previous and mode == "lora" else self._fresh_network()
        if mode == "lora":
            attach_encoder(network, config)
        methods = list(previous.objective.methods) if previous else self._methods(network.width)
        for method in methods:
            method.begin(phase)
        objective = Objective(network, methods, self.precision).to(self.device)
        feed: Feed = self._feature_feed if mode == "head" else self._image_feed
        feed.load(objective.views)
        if isinstance(feed, ImageFeed):
            feed.augment.levels = next((each.levels for each in methods if isinstance(each, CTAugment)), None)
        stage = getattr(config, mode)
        return Loop(objective, feed, self.task, stage, (config.seed, phase), draw_weights, config.cuda_graph)

    def _fit(self, loop: Loop, phase: int, draw_weights: Tensor, checkpoint: Checkpoint | None) -> None:
        def state() -> dict[str, Any]:
            curves = [recorder.state_dict() for recorder in self._recorders]
            return {"phase": phase, "draw_weights": draw_weights, "curves": curves, "loop": loop.state_dict()}

        description = f"Training ({self.phases[phase]}, stage {phase + 1} of {len(self.phases)})"
        if checkpoint is None:
            return loop.run(description, lambda: None)
        with checkpoint.deferring_signals():
            loop.run(description, partial(checkpoint.offer, state))
            checkpoint.offer(state, last=True)

    def _refit(self, tuned: Trained) -> Trained:
        """The head stage once more, on what LoRA has made of the pool. Our own design.

        Its pass over the pool replaces the one that ends a run, and the rest is too short for a checkpoint.
        """
        features, settings = tuned.predictor.encoded_pool(), self.config.network
        sample = calibration_sample(features).clone()  # Training changes the features in place.
        settings = settings.model_copy(update={"confidence": settings.refit_confidence})
        # No image is augmented here, and CTAugment would refuse that.
        changes = {"tune": "head", "network": settings, "augment": AugmentConfig()}
        note("Training the head again, on the tuned features.")
        ready = ReadyFeatures(features.cpu().numpy)
        refit = Trainer(self.config.model_copy(update=changes), self.task, ready, None, self.device).run()

        old, new = tuned.predictor.network, refit.predictor.network
        new.encoder = old.encoder
        with torch.no_grad():  # A head that is sharp enough to learn well claims more than it gets right.
            before, after = (network(network.standardize(sample)) for network in (old, new))
        new.head.scale_to(after.features, before.probabilities.amax(1).mean())
        curves = Curves.joined([tuned.curves, refit.curves])
        return replace(refit, steps=tuned.steps + refit.steps, resumed_at=tuned.resumed_at, curves=curves)

    def _too_large(self, mode: str) -> SsalError:
        stage = getattr(self.config, mode)
        batch = (
            f"with --set, lower {mode}.labeled_batch (now {stage.labeled_batch}) or "
            f"{mode}.unlabeled_ratio (now {stage.unlabeled_ratio})"
        )
        if mode == "head":
            way_out = f"Use --device cpu, or {batch}"
        elif self.config.cuda_graph:
            way_out = "Drop cuda_graph, so that a step can be divided"
        elif ranks.count() > 1:
            way_out = f"Divide it with --set {mode}.micro_batch=N, a number of images"
        else:
            way_out = (
                f"Lower --image-size (now {self.config.image_size}), use a smaller --backbone, or {batch}"
            )
        return SsalError(f"Out of memory in a training step. {way_out}.")

    def _methods(self, width: int) -> list[Method]:
        config = self.config
        methods = [load_method(config.ssl)(config.method, self.task, width)]
        if config.fa:
            if not {View.WEAK, View.STRONG} <= set(methods[0].views):
                raise UsageError(
                    f"--fa aligns weak and strong views of unlabelled images, and {config.ssl} does not "
                    "train on such a pair. Drop --fa, or use a method such as fixmatch or freematch."
                )
            methods.append(Realign(config.realign, self.task, width))
        if config.augment.policy == "ctaugment":
            if config.tune == "head":
                raise UsageError(
                    "CTAugment learns its levels while images are augmented, and --tune head reads cached "
                    "features. Use --tune lora or --tune full, or --set augment.policy=randaugment."
                )
            methods.append(CTAugment(config.ctaugment, self.task, width, Augment(config.augment).ranges))
        return methods

    def _fresh_network(self) -> Network:
        config, task = self.config, self.task
        if config.tune == "full":
            encoder = config.encoder.load(config.network.drop_path, config.seed, self.device)
            network = Network(encoder.width, task.classes, config.network, adapted=False)
            network.encoder = encoder
            return network
        feed = self._feature_feed
        network = Network(feed.pool.shape[1], task.classes, config.network, adapted=True).to(self.device)
        network.centre.copy_(feed.centre)
        rows, targets = task.labeled_rows.to(self.device), task.targets.to(self.device)
        network.head.start_at_class_means(feed.pool, rows, targets, config.network.confidence)
        return network

    @cached_property
    def _feature_feed(self) -> FeatureFeed:
        rows, views = self.task.labeled_rows.numpy(), self.config.realign.queue
        return FeatureFeed(self._features, self.config.features, self.device, None, rows, views)

    @cached_property
    def _image_feed(self) -> ImageFeed:
        assert self._images is not None
        return ImageFeed(self._images, self.config.image_size, Augment(self.config.augment), self.device)

    def _predictor(self, network: Network, feed: Feed) -> Predictor:
        config, rows = self.config, self.task.labeled_rows.numpy()
        # On a CPU, the pass over the pool can take as long as the steps.
        in_int8 = isinstance(feed, ImageFeed) and self.device.type == "cpu" and config.precision == "auto"
        origin = config.encoder if in_int8 else None
        return Predictor(network, feed, self.precision, rows, config.seed, self._remember, origin)

    def _steps_before(self, phase: int) -> int:
        return sum(getattr(self.config, mode).steps for mode in self.phases[:phase])
