"""Files in, typed Parquet parts in the database, tables out."""
