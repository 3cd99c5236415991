"""What travels on the topics: events in, requests in, replies out."""
