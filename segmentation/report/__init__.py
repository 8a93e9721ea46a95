"""A run's summary as words, charts and one HTML page."""
