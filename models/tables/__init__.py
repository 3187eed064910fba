"""Read, infer and profile the cells and columns of a table."""
