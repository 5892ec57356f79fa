"""The loop, and putting an agent together."""
