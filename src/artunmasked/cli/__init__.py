"""The command line. Its modules import models, images and databases only inside the commands that need them."""

from artunmasked.cli.app import main

__all__ = ["main"]
