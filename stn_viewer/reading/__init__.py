"""Reading a study: findings, measurements, follow-up and signing."""
