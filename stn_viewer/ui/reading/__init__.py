"""The reading window and its panels."""
