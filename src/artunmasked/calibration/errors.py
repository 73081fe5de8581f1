"""What stops a calibration."""

from artunmasked_client import ArtUnmaskedError


class CalibrationError(ArtUnmaskedError):
    """The rate that was asked for cannot be set from these images."""

    code = "calibration"
