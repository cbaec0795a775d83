"""What any part may need, and that knows nothing of Tsetlin machines' layers."""
