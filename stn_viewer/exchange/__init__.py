"""What leaves or enters the workspace: report text, PDF, DICOM SR and PACS."""
