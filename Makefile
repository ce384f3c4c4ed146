.PHONY: build test lint

build:
	CGO_ENABLED=0 go build -trimpath -o bin/simmer ./cmd/simmer

# Tests build and start programs, which Go's test cache does not see change.
test:
	go test -count=1 -timeout 30m $(TESTFLAGS) ./...

lint:
	golangci-lint run ./...
