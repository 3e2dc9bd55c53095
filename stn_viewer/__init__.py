"""The reading app. It never imports torch: a child process runs the model."""
