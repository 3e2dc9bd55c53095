"""The window's use of the model process."""
