"""Retraining: joining uploads into a history, and holding back the broken ones."""
