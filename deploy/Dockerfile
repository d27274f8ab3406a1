# Build from the repository's root: docker build -f deploy/Dockerfile -t holdfast .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /image/usr/bin/holdfast ./cmd/holdfast
# Large batches are spooled in /tmp. A new volume takes the owner of its mount point.
RUN install -D -m 644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt \
 && install -d -m 1777 /image/tmp \
 && install -d -o 65532 -g 65532 /image/etc/holdfast /image/var/lib/holdfast

FROM scratch
COPY --from=build /image/ /
# A number, because Kubernetes cannot check runAsNonRoot for a name.
USER 65532:65532
ENV HOME=/var/lib/holdfast
WORKDIR /etc/holdfast
ENTRYPOINT ["/usr/bin/holdfast"]
