"""From each earlier format version to the next, as plain functions from data to data."""
