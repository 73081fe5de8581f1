"""Measure speed and memory on this machine. Each section is a module whose `measure` yields tables."""
