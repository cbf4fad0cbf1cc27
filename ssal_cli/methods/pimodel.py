from ssal_cli.methods.guessing import Consistency, UnlabeledWeight


class PiModel(Consistency):
    """The Pi-model (Laine and Aila, 2017): two weak views of an image should give the same probabilities.

    As in later benchmarks, only the second view has a gradient and the ramp is linear.
    """

    class Config(Consistency.Config):
        weight: UnlabeledWeight = 10
