"""The event of an audit: random images whose labels score models and never train one."""

from typing import Literal

from ssal_cli.project.change import Change


class AuditDrawn(Change):
    """The defaults describe a uniform draw from all images."""

    event: Literal["audit"] = "audit"
    ids: list[int]
    """In random order, so that the first part of an audit is an audit too."""
    file: str
    chances: list[float] = []
    """Each image's chance of being drawn."""
    last_id: int | None = None
    """The highest that the project had. The audit says nothing of images that came later."""
    model: str | None = None
    """The folder of the model across whose predicted classes it was drawn."""
