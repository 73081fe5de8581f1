"""Screen millions of stored images on a Ray cluster, into Parquet."""
