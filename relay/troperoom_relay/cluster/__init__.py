"""Several relays as one: PostgreSQL says which node has a room, and Redis carries messages to it."""
