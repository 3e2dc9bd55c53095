"""Measuring a model, and saying what was measured."""
