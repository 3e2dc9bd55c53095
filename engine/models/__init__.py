"""Encoders, CMCNet and its losses."""
