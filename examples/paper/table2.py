"""Table 2: the similarity loss L_s and the contrastive loss L_c, each alone."""

from common import Study, family

ALONE = {"L_s": "realign.contrastive=0", "L_c": "realign.similarity=0"}

study = Study(__doc__)
for per_class in study.starts:
    scores = study.scores(study.compare(per_class, *(f"--vary={variant}" for variant in ALONE.values())))
    rows = []
    for ssl in study.methods:
        plain = scores.get(family(ssl, False), {})
        rows.append((ssl, plain, {}))
        for losses, variant in (ALONE | {"L_s + L_c": ""}).items():
            rows.append((f"{ssl} + {losses}", scores.get(family(ssl, True, variant), {}), plain))
    study.print_table("Losses", rows)
