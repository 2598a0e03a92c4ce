# From the root of the repository:
#
#   docker build -f deploy/Dockerfile --build-arg VERSION=$(git describe --always) -t doorsill .

FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /out/ ./cmd/doorsill ./examples/payments \
 && mkdir -p /state/doorsill

FROM scratch AS base
# For forwarding over HTTPS, and for providers that sign with a certificate.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
USER 65532:65532

# The example worker of docker-compose.yml.
FROM base AS payments
COPY --from=build /out/payments /usr/local/bin/
ENTRYPOINT ["payments"]

FROM base AS doorsill
COPY --from=build /out/doorsill /usr/local/bin/
COPY --from=build --chown=65532:65532 /state/ /var/lib/
ENV DOORSILL_CONFIG=/etc/doorsill/doorsill.yaml \
    DOORSILL_DATA_DIR=/var/lib/doorsill
# The embedded broker's events. With nats.url, none are kept here.
VOLUME /var/lib/doorsill
EXPOSE 8080
ENTRYPOINT ["doorsill"]
CMD ["serve"]
