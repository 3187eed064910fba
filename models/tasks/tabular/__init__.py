"""Tasks that give one answer for each row of a table."""
