"""Making a history fit a budget."""
