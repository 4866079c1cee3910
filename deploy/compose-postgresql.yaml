# Keeps Reckon's keys, budgets and usage in PostgreSQL. Pass it after compose.yaml; see docs/deployment.md.
services:
  postgresql:
    image: postgres:17
    environment:
      POSTGRES_USER: reckon
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?make one with openssl rand -hex 32}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --username=reckon]
      interval: 5s
    restart: unless-stopped

  reckon:
    depends_on:
      postgresql: {condition: service_healthy}
    environment:
      RECKON_DATABASE: postgresql://reckon:${POSTGRES_PASSWORD}@postgresql/reckon

volumes:
  database:
