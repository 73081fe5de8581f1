"""The HTTP API that `serve` runs beside Triton."""
