"""Screen art uploads for AI generation, copies and imitations."""
