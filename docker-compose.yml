# Set POSTGRES_PASSWORD and FITSERVE_ADMIN_KEY, then: docker compose up --scale worker=2
x-fitserve: &fitserve
  build: .
  restart: unless-stopped
  stop_grace_period: 30s
  environment:
    FITSERVE_DATABASE_URL: postgresql://fitserve@postgres/fitserve
    # Apart from the URL, so that it may hold any character.
    PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    FITSERVE_ADMIN_KEY: ${FITSERVE_ADMIN_KEY:?set FITSERVE_ADMIN_KEY to 24 characters or more}
    FITSERVE_CORS_ORIGINS: ${FITSERVE_CORS_ORIGINS:-}
  depends_on:
    postgres:
      condition: service_healthy

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: fitserve
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, fitserve]
      interval: 2s
      retries: 30

  api:
    <<: *fitserve
    build:
      context: .
      target: serving
    ports:
      - ${FITSERVE_LISTEN:-127.0.0.1:8000}:8000

  worker:
    <<: *fitserve
    command: [worker]
    healthcheck:
      disable: true

volumes:
  postgres:
