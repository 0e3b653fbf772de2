"""What every other part shares: array types, errors, evidence, events, settings and the kernel decorator."""
