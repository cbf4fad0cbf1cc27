"""What the scripts share: their options, the call of `ssal compare`, and the table by strategy."""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from statistics import fmean, stdev
from tempfile import TemporaryDirectory

from ssal_cli import api
from ssal_cli.reporting.comparison import markdown_table, mean_and_interval, points
from ssal_cli.reporting.runs import BASELINE, PROTOCOL, Arm, read_runs

Scores = dict[str, dict[int, float]]
"""Final accuracy by strategy and seed."""


class Study:
    """The paper's protocol: some labels a class, then one round of as many again."""

    def __init__(self, description: str | None, ssl: str = "freematch", per_class: str = "1") -> None:
        parser = argparse.ArgumentParser(
            description=description,
            epilog="Other options go to `ssal compare`, such as --tune lora, --steps N and --set KEY=VALUE.",
            formatter_class=argparse.ArgumentDefaultsHelpFormatter,
            allow_abbrev=False,
        )
        add = parser.add_argument
        add("source", help="cifar100, tiny-imagenet or any labelled source; before the options")
        add("--out", type=Path, default="paper-results", help="scripts with the same folder share their runs")
        add("--ssl", default=ssl, help="methods")
        add("--strategy", default="coreset,alphamix,activeft,noise", help="strategies, beside random")
        add("--per-class", default=per_class, help="first labels a class; 1,2 runs both")
        add("--seeds", default="0,1,2", help="each draws its own first labels")
        add("--preset", default="fast", help="a fixed recipe, so that tables of any pool size compare")
        add("--shard", default="0/1", help="I/N does one of N shares")
        add("--pool-size", type=int, help="use a random subset of the pool")
        self.options, self._passed_on = parser.parse_known_args()
        self.methods = self.options.ssl.split(",")
        self.strategies = [name for name in self.options.strategy.split(",") if name != BASELINE.strategy]
        self.seeds = [int(seed) for seed in self.options.seeds.split(",")]
        self.starts = [int(count) for count in self.options.per_class.split(",")]

    def compare(self, per_class: int, *more: str) -> Path:
        """Make the missing runs, and print the heading of their table. Returns their folder."""
        options, name = self.options, Path(self.options.source).stem
        folder = options.out / f"{name}-{per_class}-per-class"
        budget = self._budget(folder, per_class)
        keys = ("ssl", "strategy", "seeds", "preset", "shard", "pool_size")
        given = {key: getattr(options, key) for key in keys}
        given |= {"per_class": per_class, "budget": budget, "out": folder}
        command = [sys.executable, "-m", "ssal_cli", "compare", options.source, "--fa", "--json"]
        command += [f"--{key.replace('_', '-')}={value}" for key, value in given.items() if value is not None]
        done = subprocess.run([*command, *more, *self._passed_on], stdout=subprocess.PIPE, check=False)
        if done.returncode:
            sys.exit(done.returncode)
        result = json.loads(done.stdout)
        print(f"{name}, {budget} labels and then {budget} more, seeds {options.seeds}. Accuracy in %.")
        print(f"{result['caption']}\n")
        if missing := result["missing"]:
            print(f"Incomplete: {len(missing)} runs are missing. Run again when all shards have ended.\n")
        return folder

    def scores(self, folder: Path) -> dict[Arm, Scores]:
        """By family, for which its arm with random selection stands."""
        families: dict[Arm, Scores] = {}
        for (arm, seed), run in read_runs(folder).items():
            if seed in self.seeds:
                by_seed = families.setdefault(arm.with_random, {}).setdefault(arm.strategy, {})
                by_seed[seed] = run["history"][-1]["accuracy"]
        return families

    def average(self, scores: Scores) -> dict[int, float]:
        """Over the strategies, random aside, for each seed that has them all."""
        runs = [scores.get(name, {}) for name in self.strategies]
        complete = [seed for seed in self.seeds if runs and all(seed in each for each in runs)]
        return {seed: fmean(each[seed] for each in runs) for seed in complete}

    def print_table(self, title: str, rows: list[tuple[str, Scores, Scores]]) -> None:
        """A row has its name, its scores, and the scores that its gain is measured from."""
        columns = [BASELINE.strategy, *self.strategies]
        body = []
        for name, scores, rival in rows:
            ours, theirs = self.average(scores), self.average(rival)
            gains = [ours[seed] - theirs[seed] for seed in ours if seed in theirs]
            cells = [points(*spread(each)) for each in (*(scores.get(key, {}) for key in columns), ours)]
            body.append([name, *cells, points(*mean_and_interval(gains), "+")])
        print(markdown_table([title, *columns, "Average", "Gain"], *body))
        print("Mean ± standard deviation. The average leaves random out. Its gain over no re-alignment is")
        print("paired by seed, ± the 95% interval.\n")

    def _budget(self, folder: Path, per_class: int) -> int:
        if (folder / PROTOCOL).exists():
            return json.loads((folder / PROTOCOL).read_text())["budget"]
        with TemporaryDirectory() as scratch:
            try:
                project = api.init(
                    self.options.source, scratch, per_class=0, pool_size=self.options.pool_size
                )
            except api.SsalError as error:
                sys.exit(f"Error: {error}")
            return per_class * len(project.status()["classes"])


def family(ssl: str, fa: bool, variant: str = "") -> Arm:
    return Arm(ssl, fa, BASELINE.strategy, variant)


def spread(by_seed: dict[int, float]) -> tuple[float | None, float | None]:
    values = list(by_seed.values())
    return fmean(values) if values else None, stdev(values) if len(values) > 1 else None
