"""Pictures that the project paints itself: for the demo, the tests, and the probes of a bundle."""
