"""Everything that touches Kafka: topics, feeds, the Faust app, the client and the local broker."""
