"""The workspace on disk: SQLite, its migrations and the image archive."""
