"""Runs the networks of a bundle on the CPU, at the fastest precision that this machine gets right."""
