"""The steps that build the workstation package. None of this is in it, except `files/`."""
