"""What outlives a process: archives and their migrations, checkpoints and the journal."""
