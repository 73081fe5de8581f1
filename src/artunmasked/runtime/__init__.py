"""Runs the networks of a bundle on the CPU or a GPU, at the fastest precision that this machine gets right."""
