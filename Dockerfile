# docker build -t splitbft .                          for the backend wasmtime
# docker build -t splitbft-sgx --target gramine .     for gramine-sgx; it prints the MRENCLAVE
ARG GRAMINE=gramineproject/gramine:stable-bookworm

FROM rust:1.95-bookworm AS build
RUN apt-get update && apt-get install --yes --no-install-recommends python3-pip
WORKDIR /source
COPY . .
RUN make build

FROM ${GRAMINE} AS gramine
COPY --from=build /source/target/release/splitbft /opt/splitbft/
COPY keeps/gramine /opt/splitbft/gramine
RUN /opt/splitbft/gramine/sign /opt/splitbft \
    && ln -s /opt/splitbft/splitbft /usr/local/bin/ \
    && install -d -o 65532 -g 65532 /var/lib/splitbft
USER 65532:65532
VOLUME /var/lib/splitbft
EXPOSE 7400
ENTRYPOINT ["splitbft"]
CMD ["node", "--dir=/var/lib/splitbft", "--listen=0.0.0.0:7400", "--backend=gramine-sgx"]

FROM debian:bookworm-slim
COPY --from=build /source/target/release/splitbft /usr/local/bin/
RUN install -d -o 65532 -g 65532 /var/lib/splitbft
USER 65532:65532
VOLUME /var/lib/splitbft
EXPOSE 7400
ENTRYPOINT ["splitbft"]
CMD ["node", "--dir=/var/lib/splitbft", "--listen=0.0.0.0:7400"]
