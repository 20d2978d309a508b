# A starting point: this image has not been built or run by the project.
#
#   docker build --file docs/Dockerfile --tag tally .
#   export TALLY_TOKEN=$(openssl rand -hex 16)
#   docker run --env TALLY_TOKEN --volume tally:/var/lib/tally --stop-timeout 40 \
#       --publish 127.0.0.1:8380:8380 --publish 127.0.0.1:6380:6380 tally

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --bin tally

FROM debian:bookworm-slim
# The certificates are for a store that is reached over TLS.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -r /var/lib/apt/lists/* \
    && useradd --system tally \
    && install --directory --owner tally --mode 700 /var/lib/tally
COPY --from=build /src/target/release/tally /usr/local/bin/
USER tally
# The data is in ./tally-data, unless TALLY_STORE is set.
WORKDIR /var/lib/tally
VOLUME /var/lib/tally
# On these addresses, Tally refuses to start without TALLY_TOKEN.
ENV TALLY_HTTP=0.0.0.0:8380 TALLY_RESP=0.0.0.0:6380
EXPOSE 8380 6380
ENTRYPOINT ["tally"]
