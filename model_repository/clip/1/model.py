from artunmasked.serving.network_model import NetworkModel as TritonPythonModel

__all__ = ["TritonPythonModel"]
