"""Measuring strategies."""
