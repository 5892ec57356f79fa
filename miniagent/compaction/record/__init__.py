"""What a history establishes: files, commands and results."""
