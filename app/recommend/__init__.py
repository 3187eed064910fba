"""What outlives a recommender's versions: feedback, the catalog, and erased users."""
