"""The report's sentences, written for the referring doctor from confirmed answers alone."""
