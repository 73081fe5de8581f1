"""Readers of the files in which publishers release their models. None runs code from a file."""
