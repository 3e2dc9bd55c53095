"""Qt panels that show `review` and send it commands."""
