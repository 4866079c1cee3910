# What `cmake --install` and `make deb` put where.
