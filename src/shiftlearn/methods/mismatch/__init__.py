"""Methods made for a pool with foreign images."""
