"""From labelled nodules to a measured model folder."""
