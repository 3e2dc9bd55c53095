"""The workspace: its database, image archive, users, backups and checks."""
