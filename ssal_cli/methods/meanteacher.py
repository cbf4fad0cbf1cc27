from torch import Tensor

from ssal_cli.data.batch import Use, View
from ssal_cli.methods.base import Step
from ssal_cli.methods.guessing import Consistency, UnlabeledWeight


class MeanTeacher(Consistency):
    """Mean Teacher (Tarvainen and Valpola, 2017): the targets come from a moving average of the weights.

    Its momentum is the stage's `ema`, or 0.999 where that is 0, and is lowered in short runs.
    The ramp is linear, as in later benchmarks.
    """

    class Config(Consistency.Config):
        weight: UnlabeledWeight = 50

    more_views = {View.WEAK: Use.RAW}
    needs_teacher = True
    presets = {**Consistency.presets, "usb": {"full.ema": 0.999}}

    def guess(self, step: Step) -> Tensor:
        return self.align(step.teacher(step.batch.inputs[View.WEAK]).probabilities, step)
