"""From an upload or a clip to what the plugins make of it, in processes of its own."""
