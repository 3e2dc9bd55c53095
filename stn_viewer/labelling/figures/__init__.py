"""Agreement, corrections and outcomes, for the dashboard and for a paper."""
