"""The default learner and strategy on skewed, open and unfamiliar pools, beside their baselines."""
