"""Alerts, and their delivery to the webhook."""
