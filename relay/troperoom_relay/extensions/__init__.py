"""Features built on the room core. Each defines an `Extension`, which `app.py` lists."""
