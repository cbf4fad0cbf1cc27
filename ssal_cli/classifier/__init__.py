"""The trained model: saving, loading, predicting and exporting it."""
