"""Talks to servers: HTTP, hubs and registries, with their logins, retries and signatures."""
