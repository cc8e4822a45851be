"""Local stand-ins for the services, written from their documentation. They keep their state in memory."""
