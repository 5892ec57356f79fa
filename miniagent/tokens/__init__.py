"""Counting tokens, and sharing a window between prompt and reply."""
