"""The dialogs for the PACS."""
