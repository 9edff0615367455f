"""Foreign images: the audit of a pool."""
