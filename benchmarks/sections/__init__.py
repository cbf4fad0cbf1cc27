"""Each module's `measure` takes one group of figures, and holds their targets."""

DEFAULT = (
    *("steps", "no_bfloat16", "gpu", "augmentation", "embedding", "fa"),
    *("light", "intake", "waiting", "page", "round", "scale", "selection", "commands"),
)
ON_REQUEST = ("strategies",)
