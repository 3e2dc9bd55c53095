"""Reads, edits and undo. No Qt and no SQL."""
