"""What the source and the sink of each broker share."""
