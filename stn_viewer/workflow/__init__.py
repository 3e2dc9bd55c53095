"""The sessions and the service that bring studies in, prepare them, and send their reports out."""
