"""The Triton models, as templates that `artunmasked.serving.repository` completes for a bundle."""
