"""What a web process keeps running: sockets, notifications, commits and deadlines."""
