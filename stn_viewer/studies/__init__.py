"""Patients and their studies: identity, importing, the worklist and the PACS."""
