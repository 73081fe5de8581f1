"""Decides whether an upload was generated."""
