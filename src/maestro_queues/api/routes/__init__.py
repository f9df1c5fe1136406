"""Our own API. Each module here has a `router` from `api_router`, and is discovered."""
