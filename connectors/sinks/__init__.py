"""Where scored blocks and events go."""
