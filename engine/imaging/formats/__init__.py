"""Image file formats, each opened as a `Scan`."""
