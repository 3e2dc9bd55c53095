"""What the labelling window shows and does, without Qt."""
