"""Turns a file, as people really save it, into cells. What a cell means is for the encoder."""
