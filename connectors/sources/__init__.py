"""Where blocks come from: files to their end, growing files, pipes and brokers."""
