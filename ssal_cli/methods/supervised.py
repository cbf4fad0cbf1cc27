from ssal_cli.methods.base import Losses, Method, Step


class Supervised(Method):
    """The baseline: cross-entropy on the labelled images alone."""

    def forward(self, step: Step) -> Losses:
        return {"labeled": step.labeled_loss()}
