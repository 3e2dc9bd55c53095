"""Querying, retrieving from and storing to a PACS."""
