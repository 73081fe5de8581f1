from artunmasked.serving.decide_model import DecideModel as TritonPythonModel

__all__ = ["TritonPythonModel"]
