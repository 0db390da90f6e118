# docs/install.md shows how to build and run this image.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /source
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -buildvcs=false \
      -ldflags "-s -w -X github.com/towline-mq/towline/internal/cli.release=$VERSION" \
      -o /image/usr/bin/towline ./cmd/towline \
 && install -D -m 0644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt \
 && install -D -m 0644 LICENSE /image/usr/share/doc/towline/copyright \
 && install -d -m 1777 /image/tmp \
 && install -d -m 0700 -o 65532 -g 65532 /image/var/lib/towline

FROM scratch
COPY --from=build /image/ /
USER 65532:65532
# These listeners are beyond loopback, so the broker starts only with users in
# its configuration, or with TOWLINE_ALLOW_ANONYMOUS=true.
ENV PATH=/usr/bin TOWLINE_DATA=/var/lib/towline TOWLINE_AMQP=0.0.0.0:5672 TOWLINE_HTTP=0.0.0.0:8672
VOLUME /var/lib/towline
EXPOSE 5672 8672
ENTRYPOINT ["/usr/bin/towline"]
CMD ["serve"]
