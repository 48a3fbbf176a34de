"""Keeps the queue filled from SQL."""
