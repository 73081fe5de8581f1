"""Measures the pipeline on labelled images, and makes such images."""
