"""Finds image files and their classes, and reads them into one array."""
