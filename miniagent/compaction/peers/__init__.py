"""Other agents' rules, faults included."""
