"""The reading session, and the commands that change what it has open."""
