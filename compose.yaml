# Only the proxy has a published port: whoever reaches the Runtime can read every thread.
# docs/commands.md lists what goes in .env.
name: threadgate

services:
  proxy:
    build: .
    # Any THREADGATE_* setting can go there.
    env_file:
      - path: .env
        required: false
    environment:
      THREADGATE_HOST: 0.0.0.0
      THREADGATE_PORT: 8400
      THREADGATE_RUNTIME_URL: http://runtime:8000
      THREADGATE_DATABASE_URL: postgresql://threadgate@index/threadgate
      # Outside the URL, it needs no escaping.
      PGPASSWORD: &index-password ${INDEX_PASSWORD:?Set INDEX_PASSWORD in .env}
    ports:
      - ${PUBLISH_AT:-127.0.0.1:8400}:8400
    networks: [runtime, index]
    depends_on:
      index:
        condition: service_healthy
      runtime:
        condition: service_started
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]
    # Longer than THREADGATE_DRAIN_SECONDS.
    stop_grace_period: 40s
    restart: unless-stopped

  runtime:
    image: ${RUNTIME_IMAGE:?Set RUNTIME_IMAGE in .env to the image of your Runtime}
    # Its own settings: LANGSMITH_API_KEY, LANGGRAPH_CLOUD_LICENSE_KEY, model keys and so on.
    env_file:
      - compose.runtime.env
      - path: .env.runtime
        required: false
    networks: [runtime, runtime-storage]
    depends_on:
      runtime-database:
        condition: service_healthy
      runtime-redis:
        condition: service_healthy
    restart: unless-stopped

  # Holds every conversation: back this one up.
  runtime-database:
    # The Runtime's store needs the vector extension for semantic search.
    image: pgvector/pgvector:pg16
    environment:
      POSTGRES_USER: runtime
      POSTGRES_PASSWORD: ${RUNTIME_PASSWORD:-${INDEX_PASSWORD}}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, runtime]
      interval: 2s
      retries: 30
    volumes:
      - runtime-database:/var/lib/postgresql/data
    networks: [runtime-storage]
    restart: unless-stopped

  runtime-redis:
    image: redis:7
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
      retries: 30
    networks: [runtime-storage]
    restart: unless-stopped

  index:
    image: postgres:17
    environment:
      POSTGRES_USER: threadgate
      POSTGRES_PASSWORD: *index-password
    healthcheck:
      # Over TCP, since the server that sets up a new volume listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, threadgate]
      interval: 2s
      retries: 30
    volumes:
      - index:/var/lib/postgresql/data
    networks: [index]
    restart: unless-stopped

networks:
  runtime:
  runtime-storage:
    internal: true
  index:
    internal: true

volumes:
  runtime-database:
  index:
