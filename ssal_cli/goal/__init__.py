"""The statistics of a goal, in plain NumPy: the bound, the calibration of doubts, and the plan."""
