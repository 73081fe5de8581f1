"""Finds the gallery works that an upload copies or imitates."""
