"""The HTTP service: routes, schemas, keys and the cache."""
