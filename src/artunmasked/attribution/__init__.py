"""Whose style a set of images is in: TagMatch beside a classifier, with the reasons."""
