"""The routes. Each one parses, calls and answers."""

from imcat.service.routes import explanations, health, impact, imports, items, lists, models, users

# They are tried in order, so the busiest come first.
ROUTES = [
    route
    for part in (lists, users, explanations, items, health, imports, models, impact)
    for route in part.router.routes
]
