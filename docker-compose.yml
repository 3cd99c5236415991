# Kafka on 127.0.0.1:9092, and workers on 127.0.0.1:8080 and up:
#
#   export STREAMREC_HTTP_TOKEN=$(openssl rand -hex 16)
#   docker compose up --build --scale worker=3
services:
  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: "1"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"

  worker:
    build: { context: ., dockerfile: deploy/Dockerfile }
    image: streamrec
    restart: unless-stopped
    init: true
    depends_on: [kafka] # a worker waits for the broker by itself
    stop_grace_period: 2m # for its last snapshot
    ports: ["127.0.0.1:8080-8087:8080"]
    # Each worker has a /data of its own, and a new one starts from the snapshots in /shared.
    volumes: ["snapshots:/shared"]
    environment:
      STREAMREC_BROKER: kafka:19092
      STREAMREC_SNAPSHOT_URL: /shared
      STREAMREC_HTTP_TOKEN: ${STREAMREC_HTTP_TOKEN:?set it to a secret of 16 characters or more}

volumes:
  kafka:
  snapshots:
