"""Authentication and authorization: API keys, roles, browser tokens and rate limits."""
