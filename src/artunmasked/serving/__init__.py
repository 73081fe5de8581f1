"""Screening on NVIDIA Triton: the models that run inside it, and the supervisor that runs beside it."""
