"""The durable queue, and the bookkeeping of who runs which job."""
