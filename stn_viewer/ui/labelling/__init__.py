"""The annotators' window: the queue, the dashboard, the export and the model."""
