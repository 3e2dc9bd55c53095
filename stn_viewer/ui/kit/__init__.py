"""Widgets, dialogs and the theme that every window shares."""
