from artunmasked.serving.compare_model import CompareModel as TritonPythonModel

__all__ = ["TritonPythonModel"]
