"""Files that ship with the app: its style, its icon and the starter model."""
