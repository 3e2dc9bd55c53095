"""Training for the two small networks that assembly uses."""
