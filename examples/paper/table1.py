"""Table 1: each method, with and without re-alignment, by each strategy."""

from common import Study, family

study = Study(__doc__, ssl="supervised,fixmatch,freematch", per_class="1,2")
for per_class in study.starts:
    scores = study.scores(study.compare(per_class))
    arms = [family(ssl, fa) for ssl in study.methods for fa in (False, True)]
    rows = [
        (arm.method, scores[arm], scores.get(arm.without_fa, {}) if arm.fa else {})
        for arm in arms
        if arm in scores
    ]
    study.print_table("Method", rows)
