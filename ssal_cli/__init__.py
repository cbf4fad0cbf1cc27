"""Semi-supervised active learning for image classifiers."""

__version__ = "0.4.0"
