from artunmasked.default_bundle import find_bundle

__all__ = ["find_bundle"]
