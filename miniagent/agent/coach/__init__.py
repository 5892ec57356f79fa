"""Coaches decide what the model is told, and when a job starts afresh or ends. They return data."""
