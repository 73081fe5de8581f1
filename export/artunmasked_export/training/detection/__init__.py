"""Train the detector: pretrain its backbone, fit its two readings of an image, fuse them, and set its labels."""
