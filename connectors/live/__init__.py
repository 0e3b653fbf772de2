"""Sources and sinks that never end: growing files, brokers and webhooks."""
