"""What each command does around the loop."""
