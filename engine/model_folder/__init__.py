"""A model folder: its manifest, card and weights."""
