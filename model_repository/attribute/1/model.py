from artunmasked.serving.attribute_model import AttributeModel as TritonPythonModel

__all__ = ["TritonPythonModel"]
