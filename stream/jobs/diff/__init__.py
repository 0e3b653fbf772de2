"""What changed between two tables or two logs, most important first."""
