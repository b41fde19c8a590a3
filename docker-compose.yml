# A simulated plant watched on a Flink cluster: see docs/deployment.md.
name: plantwatch

x-image: &image
  image: plantwatch
  build: .
  init: true

x-taskmanager: &taskmanager
  <<: *image
  command: >-
    sh -c 'exec taskmanager.sh start-foreground -Djobmanager.rpc.address=jobmanager
    -Dtaskmanager.bind-host=0.0.0.0 -Dtaskmanager.host=$$(hostname -i) -Dtaskmanager.numberOfTaskSlots=2
    -Dtaskmanager.memory.process.size=2g -Dtaskmanager.memory.jvm-metaspace.size=512m'
  volumes: [state:/state]
  depends_on:
    jobmanager: {condition: service_healthy}
  healthcheck:
    test: curl -fs jobmanager:8081/taskmanagers | grep -q "$$(hostname -i)"
    interval: 5s
    retries: 24
  restart: unless-stopped

services:
  kafka:
    image: apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports: ["127.0.0.1:9092:9092"]
    volumes: [kafka:/var/lib/kafka/data]
    healthcheck:
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server localhost:19092 --list
      interval: 10s
      retries: 12
    restart: unless-stopped

  jobmanager:
    <<: *image
    command: >-
      jobmanager.sh start-foreground -Djobmanager.rpc.address=jobmanager
      -Djobmanager.bind-host=0.0.0.0 -Drest.bind-address=0.0.0.0 -Drest.address=jobmanager
    ports: ["127.0.0.1:8081:8081"]
    volumes: [state:/state]
    healthcheck:
      test: curl -fs localhost:8081/overview
      interval: 5s
      retries: 24
    restart: unless-stopped

  taskmanager:
    <<: *taskmanager
    scale: 2

  taskmanager-gpu:
    <<: *taskmanager
    profiles: [gpu]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]

  history:
    <<: *image
    command: plantwatch generate --sensors 200 --seed 1 --period 1s --ticks 20000 --out history.parquet
    volumes: [data:/data]

  train:
    <<: *image
    command: plantwatch train history.parquet --out bundle
    volumes: [data:/data]
    depends_on:
      history: {condition: service_completed_successfully}

  generator:
    <<: *image
    command: >-
      plantwatch generate --sensors 200 --seed 1 --period 1s --ticks 86400 --rate 200 --faults 200
      --brokers kafka:19092 --append
    depends_on:
      kafka: {condition: service_healthy}

  job:
    <<: *image
    command: >-
      plantwatch submit bundle --brokers kafka:19092 --cluster jobmanager:8081 --state file:///state
      --parallelism 2 --take-over
    volumes: [data:/data]
    depends_on:
      train: {condition: service_completed_successfully}
      generator: {condition: service_started}
      taskmanager: {condition: service_healthy}

volumes:
  kafka:
  state:
  data:
