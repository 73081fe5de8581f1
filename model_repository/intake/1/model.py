from artunmasked.serving.intake_model import IntakeModel as TritonPythonModel

__all__ = ["TritonPythonModel"]
