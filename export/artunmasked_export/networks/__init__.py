"""The networks, in PyTorch. Each takes uint8 pixels, so that one exported graph serves every runtime."""
