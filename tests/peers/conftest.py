from fixtures import replica, serve, shell  # noqa: F401
