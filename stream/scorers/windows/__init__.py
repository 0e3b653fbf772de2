"""Watch the stream as well as the record: volumes, shares and levels over windows of time."""
