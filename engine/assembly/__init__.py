"""Burned-in text, calipers and scanners' structured reports, to proposed nodules and lobes. No torch."""
