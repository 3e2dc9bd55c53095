"""Writing on a scanner's screen, from pixels to labels and read-outs."""
