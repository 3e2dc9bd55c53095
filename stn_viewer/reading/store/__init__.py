"""Reads, versions and visits in the database."""
