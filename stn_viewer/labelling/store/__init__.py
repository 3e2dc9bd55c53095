"""The labelling set in the database."""
