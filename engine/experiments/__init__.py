"""The paper's six experiments."""
