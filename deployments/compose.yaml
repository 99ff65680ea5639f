# Prefect with PostgreSQL, an S3 server and one GPU worker. Set three secrets, then:
#
#   POSTGRES_PASSWORD=... AWS_ACCESS_KEY_ID=... AWS_SECRET_ACCESS_KEY=... docker compose up --detach
#
# The UI is at http://127.0.0.1:4200 and S3 at http://127.0.0.1:8333.
name: tcops

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:?}
  AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:?}

x-image: &image
  image: tcops:0.1.0
  build: ..

services:
  postgres:
    image: postgres:17.6
    restart: unless-stopped
    environment:
      POSTGRES_USER: prefect
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --username, prefect]
      interval: 5s

  prefect:
    <<: *image
    restart: unless-stopped
    entrypoint: [prefect, server, start, --host, 0.0.0.0]
    command: []
    environment:
      PREFECT_API_DATABASE_CONNECTION_URL: postgresql+asyncpg://prefect:${POSTGRES_PASSWORD:?}@postgres/prefect
      PREFECT_UI_API_URL: /api
      PREFECT_UI_STATIC_DIRECTORY: /var/lib/tcops/ui
      PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS: http://127.0.0.1:4200
      PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT: "false"
    ports: ["127.0.0.1:4200:4200"]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:4200/api/health').raise_for_status()"]
      interval: 5s
      start_period: 2m

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    command: [server, -dir=/data, -ip.bind=0.0.0.0, -master.telemetry=false, -master.volumeSizeLimitMB=1024, -volume.max=0, -s3]
    environment: *s3-keys
    volumes: [s3:/data]
    ports: ["127.0.0.1:8333:8333"]

  bucket:
    <<: *image
    restart: on-failure
    entrypoint: [python, -c]
    command:
      - |
        import boto3
        s3 = boto3.client("s3")
        if "tcops" not in [bucket["Name"] for bucket in s3.list_buckets()["Buckets"]]:
            s3.create_bucket(Bucket="tcops")
    environment:
      <<: *s3-keys
      AWS_ENDPOINT_URL: http://s3:8333
    depends_on: [s3]

  worker:
    <<: *image
    restart: unless-stopped
    command: [serve, --device, cuda, --store, s3://tcops]
    environment:
      <<: *s3-keys
      AWS_ENDPOINT_URL: http://s3:8333
      PREFECT_API_URL: http://prefect:4200/api
    volumes: [tcops:/var/lib/tcops]
    depends_on:
      prefect: {condition: service_healthy}
      bucket: {condition: service_completed_successfully}
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

volumes:
  postgres:
  s3:
  tcops:
