"""What a client can do, by topic. Each is a coroutine, which `Client` runs to its end."""
