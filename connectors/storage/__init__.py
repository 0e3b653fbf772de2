"""Local files and object stores, as bytes."""
