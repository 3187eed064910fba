"""Read uploaded files, store them as Parquet parts, and load those as tables."""
