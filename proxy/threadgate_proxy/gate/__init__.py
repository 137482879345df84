"""The gate: authenticate, find the route, check ownership, then answer or forward."""
