"""Live conversations: the lobby, rooms and bots' turns."""
