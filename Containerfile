# The same files and settings as `make image`, for a pipeline that wants a Containerfile.
ARG GO_IMAGE=golang:1.26

FROM --platform=$BUILDPLATFORM $GO_IMAGE AS build
ARG TARGETARCH
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN GOARCH=$TARGETARCH CGO_ENABLED=0 go build -trimpath -ldflags=-s -o /simmer ./cmd/simmer \
 && go run ./hack/mkimage -binary /simmer -tree /tree

FROM scratch
COPY --from=build /tree /
ENV PATH=/usr/bin
USER 65532:65532
ENTRYPOINT ["/usr/bin/simmer"]
