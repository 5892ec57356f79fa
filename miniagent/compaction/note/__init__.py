"""The text that stands for old turns."""
