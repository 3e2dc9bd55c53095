"""The database's tables, by what they serve. A change to one needs a migration."""

from stn_viewer.workspace.tables import base, labelling, reading, studies

__all__ = ["base", "labelling", "reading", "studies"]  # each must be imported for the foreign keys to resolve
