"""Parser processes: they read what could take the API process's memory or time, under caps."""
