"""Semi-supervised active learning for image classifiers."""
