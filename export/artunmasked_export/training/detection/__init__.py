"""Train the detector: pretrain its backbone, fit its three readings of an image, fuse them, and set its labels."""
