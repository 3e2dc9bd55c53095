"""The worklist, and the dialogs for patients and studies."""
