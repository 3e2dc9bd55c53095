"""Model folders, the predictor and the process that serves it."""
