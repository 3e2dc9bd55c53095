"""Labelling: the queue, votes, agreement, import and export."""
