"""Figure 2: accuracy against T, the length of the queue of strong views."""

from common import Study, family, spread

from ssal_cli.reporting.charts import Curve, for_file, line_chart
from ssal_cli.reporting.runs import read_runs

LENGTHS = (1, 2, 5, 20)
"""Beside the preset's own, whose runs the tables share."""

study = Study(__doc__)
for per_class in study.starts:
    folder = study.compare(per_class, f"--vary=realign.queue={','.join(map(str, LENGTHS))}")
    scores = study.scores(folder)
    variants = {length: f"realign.queue={length}" for length in LENGTHS}
    for (arm, _), run in read_runs(folder).items():
        if arm.fa and not arm.variant:
            trained = next(event for event in run["journal"] if event["event"] == "train")
            variants[trained["settings"]["realign"]["queue"]] = ""

    rows, panels = [], {}
    for ssl in study.methods:
        plain = scores.get(family(ssl, False), {})
        by_length = {key: scores.get(family(ssl, True, variants[key]), {}) for key in sorted(variants)}
        rows += [(ssl, plain, {}), *((f"{ssl}, T = {key}", each, plain) for key, each in by_length.items())]
        for name in study.strategies:
            found = [(key, *spread(each[name])) for key, each in by_length.items() if name in each]
            if points := [(key, mean, mean - (off or 0), mean + (off or 0)) for key, mean, off in found]:
                panels.setdefault(f"{ssl} +FA", []).append(Curve(name, points))
    study.print_table("Queue", rows)
    if panels:
        (folder / "figure2.svg").write_bytes(for_file(line_chart(panels, x_label="T")))
        print(f"![Accuracy against T]({folder / 'figure2.svg'})\n")
