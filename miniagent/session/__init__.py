"""A conversation that is being recorded, or replayed."""
