"""What keeps a deployment running: metrics, backups, retention and schedules."""
