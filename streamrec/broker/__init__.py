"""A local Apache Kafka: fetching it, and running it."""
