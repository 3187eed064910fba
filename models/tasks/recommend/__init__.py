"""Recommendation: ratings for pairs of a user and an item, and ordered lists of items."""
