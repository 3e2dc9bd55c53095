"""Labelled nodules: tables, DDTI folders, splits and the phantom. No torch."""
