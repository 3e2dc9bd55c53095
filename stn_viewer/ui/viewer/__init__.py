"""The image panes and their tools."""
