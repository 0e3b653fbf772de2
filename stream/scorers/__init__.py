"""Each scorer turns one kind of data into evidence."""
