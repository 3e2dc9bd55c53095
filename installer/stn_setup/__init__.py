"""Installs, upgrades and removes the workstation package. It travels in the package, and runs on its Python."""
