.PHONY: build image test lint

build:
	CGO_ENABLED=0 go build -trimpath -o bin/simmer ./cmd/simmer

# An OCI archive, built with no daemon. GOARCH=arm64 builds for another processor.
IMAGE ?= localhost/simmer:latest
image:
	GOOS=linux CGO_ENABLED=0 go build -trimpath -ldflags=-s -o dist/image/simmer ./cmd/simmer
	GOOS= GOARCH= go run ./internal/image/mkimage -binary dist/image/simmer -name '$(IMAGE)' -archive dist/simmer-image.tar

# Tests build and start programs, which Go's test cache does not see change.
test:
	go test -count=1 -timeout 30m $(TESTFLAGS) ./...

lint:
	golangci-lint run ./...
