"""From data sets to the batches that a network trains on."""
