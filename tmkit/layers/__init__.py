"""Base classes and helpers that layer plugins share. They get them from `tmkit.plugin`."""
