"""The formats in which requests and replies travel."""
