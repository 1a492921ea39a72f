FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --release -p firstcall-server
# The agents that the home page offers. `--build-arg AGENTS=x86_64-linux` builds only one.
ARG AGENTS="x86_64-linux aarch64-linux x86_64-windows"
RUN scripts/release $AGENTS

FROM debian:bookworm-slim
# curl is for the health check, the certificates for a database reached over TLS.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /source/target/release/firstcall-server /usr/local/bin/
COPY --from=build /source/dist /usr/share/firstcall
USER nobody
ENV FIRSTCALL_LISTEN=0.0.0.0:8080 FIRSTCALL_DOWNLOADS=/usr/share/firstcall
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["curl", "--fail", "--silent", "http://127.0.0.1:8080/readyz"]
ENTRYPOINT ["firstcall-server"]
