"""miniagent's own strategies, one file for each name."""
