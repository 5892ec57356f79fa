"""The three tools."""
