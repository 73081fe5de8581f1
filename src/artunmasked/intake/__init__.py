"""From an upload's bytes to the few small arrays that every later stage reads."""
