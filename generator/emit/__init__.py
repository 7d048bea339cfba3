"""Writes files from the model."""
