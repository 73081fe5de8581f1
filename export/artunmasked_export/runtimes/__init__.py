"""GPU runtimes that need more than the screening logic installs: PyTorch and TensorRT."""
