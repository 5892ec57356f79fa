"""Scoring what a request keeps. It shares no code with the compactor."""
