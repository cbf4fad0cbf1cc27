"""Does re-alignment pay under the paper's conditions? Runs with and without it, paired by seed.

With `--validation SOURCE`, training images that come without a test set, the form, weights, centring and
masking are first chosen on a share of those. Otherwise both forms run with their defaults. It takes hours,
and the same command continues.
"""

import argparse
import copy
import sys
from pathlib import Path
from statistics import fmean

from common import Study, family

from ssal_cli.reporting.comparison import markdown_table, points
from ssal_cli.reporting.runs import Arm, read_runs, scoring_of

DEFAULTS = ["--preset=paper-small", "--pool-size=4000", "--strategy=coreset,alphamix"]
"""One strategy that seeks diversity, and one that seeks uncertainty."""
FORMS = ["realign.form=cosine", "realign.form=dimensions"]
CHANGES = [
    "realign.similarity=0",
    "realign.contrastive=0.3",
    "realign.contrastive=3",
    "realign.centre=false",
    "realign.agreed_only=true",
]
VALIDATION_SEED = 100
ERRORS = {"pseudo_error": "Pseudo error", "margin_error": "Margin error"}


def chosen_settings(study: Study, source: str, per_class: int) -> list[str]:
    """The best first model on validation images, among each form with at most one change."""
    trial, accuracy = copy.deepcopy(study), {}
    trial.options.source, trial.options.seeds, trial.options.strategy = source, str(VALIDATION_SEED), "random"
    trial.seeds = [VALIDATION_SEED]
    for form in FORMS:
        trial.options.out = study.options.out / f"validation-{form.partition('=')[2]}"
        varied = [f"--vary={change}" for change in CHANGES]
        runs = read_runs(trial.compare(per_class, "--rounds=0", f"--set={form}", *varied))
        if any(scoring_of(run).scored_on != "held-out share of the source" for run in runs.values()):
            sys.exit(
                f"Error: {source} has a test set, which must not steer a choice. Name its training part."
            )
        for change in ["", *CHANGES]:
            keys = [(family(ssl, True, change), VALIDATION_SEED) for ssl in study.methods]
            accuracy[form, change] = None
            if all(key in runs for key in keys):
                accuracy[form, change] = fmean(runs[key]["history"][0]["accuracy"] for key in keys)
    rows = [[" ".join(settings).strip(), points(value)] for settings, value in accuracy.items()]
    print(markdown_table(["On validation images", "Accuracy"], *rows))
    if None in accuracy.values():
        sys.exit(0)  # Other shards are still at work.
    return [setting for setting in max(accuracy, key=accuracy.get) if setting]


def print_errors(study: Study, folder: Path, arms: dict[str, Arm]) -> None:
    """Of the first model, from which the strategies selected."""
    runs, rows = read_runs(folder), []
    for name, arm in arms.items():
        firsts = [runs[arm, seed]["history"][0] for seed in study.seeds if (arm, seed) in runs]
        values = [[first[key] for first in firsts if first.get(key) is not None] for key in ERRORS]
        rows.append([name, *(f"{fmean(each):.4f}" if each else "" for each in values)])
    print(markdown_table(["First model, mean over seeds", *ERRORS.values()], *rows))


own = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
own.add_argument("--validation")
options, rest = own.parse_known_args()
sys.argv[1:] = [*rest[:1], *DEFAULTS, *rest[1:]]
study = Study(__doc__)
study.options.out /= "realignment"

for per_class in study.starts:
    if options.validation:
        settings = chosen_settings(study, options.validation, per_class)
        variants = {" ".join(settings): ""}
        folder = study.compare(per_class, *(f"--set={setting}" for setting in settings))
    else:
        variants = {FORMS[0]: "", FORMS[1]: FORMS[1]}
        folder = study.compare(per_class, f"--vary={FORMS[1]}")
    arms = {"supervised": family("supervised", False)}
    for ssl in study.methods:
        arms[ssl] = family(ssl, False)
        arms |= {f"{ssl} + {name}": family(ssl, True, variant) for name, variant in variants.items()}
    scores = study.scores(folder)
    rows = [
        (name, scores.get(arm, {}), scores.get(arm.without_fa, {}) if arm.fa else {})
        for name, arm in arms.items()
    ]
    study.print_table("Method", rows)
    print_errors(study, folder, arms)
