from fixtures import cached_encoder, replica, serve, shell  # noqa: F401
