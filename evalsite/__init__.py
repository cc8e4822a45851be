"""Settings, ASGI application, URLs and the command line."""
