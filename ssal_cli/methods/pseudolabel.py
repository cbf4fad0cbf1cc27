from ssal_cli.data.batch import View
from ssal_cli.methods.guessing import ALIGNED, Ramp, Thresholded


class PseudoLabel(Thresholded):
    """Pseudo-Label (Lee, 2013): one weak view learns its own most likely class.

    The threshold and the ramp are those of later benchmarks; Lee used every image.
    Batch norm sees the labelled and the unlabelled batch together.
    """

    class Config(Thresholded.Config):
        ramp: Ramp = 0.4

    student_view = View.WEAK
    # With no noise between teacher and student, an image above 0.95 has almost no gradient left.
    presets = {"fast": ALIGNED | {"method.threshold": 0.6, "method.ramp": 0.1}}
