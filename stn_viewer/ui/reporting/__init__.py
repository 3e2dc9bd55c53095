"""The report's panel and dialogs."""
