"""Fit a policy's thresholds to a user's own gallery and uploads."""
