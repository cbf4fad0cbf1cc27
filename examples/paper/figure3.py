"""Figure 3: t-SNE of the first 30 classes' unlabelled images, with and without L_s, for the first seed."""

import numpy as np
from common import Study, family
from sklearn.metrics import silhouette_score

from ssal_cli.reporting.charts import COLORS, for_file, map_chart
from ssal_cli.reporting.comparison import markdown_table, points
from ssal_cli.reporting.exhibits import Mark, kept, lay_out
from ssal_cli.reporting.runs import read_run, run_file

CLASSES, COLORED, PALE = 30, 5, "#d0d4d9"
VARIANTS = {"with L_s": "", "without L_s": "realign.similarity=0"}

study = Study(__doc__)
seed = study.seeds[0]
study.options.seeds, study.options.strategy = str(seed), "random"
for per_class in study.starts:
    # A run keeps a sample of the embeddings from which it selected, and those are alike for all strategies.
    folder = study.compare(per_class, f"--vary={VARIANTS['without L_s']}")
    rows, panels = [], {}
    for ssl in study.methods:
        for name, variant in VARIANTS.items():
            file = run_file(folder, family(ssl, True, variant), seed)
            if not (file.exists() and file.with_suffix(".h5").exists()):
                print(f"{file.stem} has no embeddings: it is unfinished, or {seed} was not its first seed.\n")
                continue
            run, sample = read_run(file), kept(file.with_suffix(".h5"))[1]
            classes = run["journal"][0]["classes"][:CLASSES]
            colors = dict(
                zip(np.random.default_rng(seed).permutation(classes), COLORS[:COLORED], strict=False)
            )
            shown = np.isin(sample.labels, classes) & (sample.marks != Mark.LABELED)
            labels, embeddings = np.array(sample.labels)[shown], sample.embeddings[shown]
            dots = [colors.get(label, PALE) for label in labels]
            panels[f"{ssl} {name}"] = lay_out(embeddings), dots, np.zeros(len(dots))
            silhouette = silhouette_score(embeddings.astype(float), labels, metric="cosine")
            rows.append([f"{ssl} {name}", points(run["history"][0]["accuracy"]), f"{silhouette:.3f}"])
    print(markdown_table([f"First model, seed {seed}", "Accuracy", "Silhouette of the classes"], *rows))
    if panels:
        (folder / "figure3.svg").write_bytes(for_file(map_chart(panels)))
        print(f"![t-SNE with and without L_s]({folder / 'figure3.svg'})\n")
