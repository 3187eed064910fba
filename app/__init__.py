"""The service half of fitserve. It knows HTTP, the database and jobs, and no algorithm."""
