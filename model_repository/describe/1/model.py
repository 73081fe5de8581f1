from artunmasked.serving.describe_model import DescribeModel as TritonPythonModel

__all__ = ["TritonPythonModel"]
