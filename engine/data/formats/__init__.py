"""Annotation formats: their readers, whole folders of them, and exports."""
