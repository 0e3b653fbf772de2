"""Follow sources until stopped."""
