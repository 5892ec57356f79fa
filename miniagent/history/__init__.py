"""What happened, and what the model sees of it."""
