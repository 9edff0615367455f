"""Methods for a pool from another domain."""
