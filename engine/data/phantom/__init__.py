"""Simulated B-mode thyroid pairs whose every label is known. Always marked synthetic."""
