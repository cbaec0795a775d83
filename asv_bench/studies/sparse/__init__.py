"""The sparse machine's paper, repeated."""
