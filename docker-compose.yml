# `docker compose up` serves the dashboard at http://127.0.0.1:8080. See docs/hosting.md.
services:
  server:
    build: .
    user: nobody
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    environment:
      DATABASE_URL: postgres://firstcall@database/firstcall
      PGPASSWORD: ${POSTGRES_PASSWORD:?put POSTGRES_PASSWORD=<a long random one> into a file named .env}
      FIRSTCALL_UPLOADS_PER_HOUR: ${FIRSTCALL_UPLOADS_PER_HOUR:-120}
      # A proxy on the host arrives from one of Docker's networks, which lie in these two ranges.
      # If FIRSTCALL_PUBLISH opens the port to other machines, name only your proxy instead.
      FIRSTCALL_TRUSTED_PROXY: ${FIRSTCALL_TRUSTED_PROXY:-172.16.0.0/12,192.168.0.0/16}
      # Passed on only where .env sets them.
      FIRSTCALL_PUBLIC_URL:
      FIRSTCALL_UNLIMITED_FROM:
    ports:
      - ${FIRSTCALL_PUBLISH:-127.0.0.1:8080}:8080
    depends_on:
      database:
        condition: service_healthy
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8080/readyz"]
      interval: 10s
      timeout: 5s
      start_period: 30s

  # It publishes no port: only the server can reach it.
  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: firstcall
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put POSTGRES_PASSWORD=<a long random one> into a file named .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the temporary server of the first start answers on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=firstcall]
      interval: 2s
      timeout: 5s
      retries: 30

volumes:
  database:
