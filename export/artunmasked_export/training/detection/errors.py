"""What training raises."""

from artunmasked_client import ArtUnmaskedError


class TrainingError(ArtUnmaskedError):
    """The images, the weights or the settings cannot be trained with."""

    code = "training"
