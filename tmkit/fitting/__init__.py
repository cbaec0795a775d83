"""What `fit` does around the learning: epochs, validation, and what callbacks remember."""
