"""Semi-supervised active learning for image classifiers."""

__version__ = "0.2.0"
