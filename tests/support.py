"""Made-up data, and the command line as a function."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

ROOT = Path(__file__).parent.parent
USERS_HUB = Path(os.environ.get("HF_HOME", Path.home() / ".cache/huggingface"), "hub")
"""Read before the tests get a home of their own."""
COLORS = {"blue": (40, 60, 200), "green": (40, 190, 70), "red": (210, 50, 40)}
TINY = ("--preset", "fast", "--backbone", "wrn-10-1", "--weights", "random", "--image-size", "8")
"""A backbone that needs no download."""
QUICK = ("--steps", "12", "--set", "head.labeled_batch=8", "--set", "head.unlabeled_ratio=2")
MODES = {
    "head": (*TINY, *QUICK, "--tune", "head"),
    "lora": (*TINY, *QUICK, "--tune", "lora", "--set", "head.steps=6"),
    "full": (
        *TINY,
        *QUICK,
        "--tune",
        "full",
        "--set",
        "full.labeled_batch=4",
        "--set",
        "full.unlabeled_ratio=2",
    ),
}


class Cli:
    """Runs `ssal COMMAND ... --json` in this process, on one project."""

    def __init__(self, project, capsys):
        self.project, self.capsys, self.stderr = project, capsys, ""

    def at(self, project):
        return Cli(project, self.capsys)

    def __call__(self, *arguments):
        status, out = self.run(*arguments, "--json")
        assert status == 0, self.stderr
        return json.loads(out)

    def fails(self, *arguments, status=2):
        """Returns the message, having checked that the project did not change."""
        before = self.journal()
        assert self.run(*arguments)[0] == status, self.stderr
        assert self.journal() == before
        return self.stderr

    def run(self, *arguments):
        from ssal_cli.cli.app import main

        self.capsys.readouterr()
        try:
            main([*map(str, arguments), "--project", str(self.project)])
            status = 0
        except SystemExit as exit:
            status = exit.code
        out, self.stderr = self.capsys.readouterr()
        return status, out

    def journal(self):
        path = self.project / "journal.jsonl"
        return path.read_bytes() if path.exists() else None


def python(*arguments, **environment):
    """Another process, which finds ssal whether or not it is installed."""
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": path} | environment
    return subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, env=environment
    )


def make_photos(root, per_class=20, side=16, seed=0):
    """Noisy squares of three colours, in class folders."""
    rng = np.random.default_rng(seed)
    for name, color in COLORS.items():
        (root / name).mkdir(parents=True, exist_ok=True)
        for number in range(per_class):
            pixels = np.clip(rng.normal(color, 25, (side, side, 3)), 0, 255).astype(np.uint8)
            Image.fromarray(pixels).save(root / name / f"{number:03}.png")
    return root


def make_features(path, count=400, classes=5, width=16, noise=0.5):
    """Gaussian clusters, with a test set."""
    rng = np.random.default_rng(0)
    centres, labels = rng.normal(size=(classes, width)), np.arange(count + 100) % classes
    points = (centres[labels] + noise * rng.normal(size=(len(labels), width))).astype(np.float32)
    np.savez(
        path,
        embeddings=points[:count],
        labels=labels[:count],
        test_embeddings=points[count:],
        test_labels=labels[count:],
    )
    return path
