"""Tasks: a prompt, a workspace and a check."""
