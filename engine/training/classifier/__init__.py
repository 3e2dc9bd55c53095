"""Fitting CMCNet and its heads, and measuring them on held-out nodules."""
