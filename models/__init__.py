"""The learning half of fitserve. It knows no HTTP, database or job queue."""
