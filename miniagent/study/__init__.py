"""Studies with a live model: paired continuation, whole runs and forks. See docs/paired.md."""
