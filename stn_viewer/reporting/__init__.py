"""The report: its wording, and its text, PDF and DICOM forms."""
