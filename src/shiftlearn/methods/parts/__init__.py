"""State and terms that several methods share."""
