GOLANGCI_LINT ?= go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

.PHONY: build run test test-slow lint bench clean

build: ## Build bin/doorsill
	CGO_ENABLED=0 go build -o bin/doorsill ./cmd/doorsill

run: build ## Serve on the embedded broker, writing a config if there is none
	@test -e "$${DOORSILL_CONFIG:-doorsill.yaml}" || bin/doorsill init
	@exec bin/doorsill serve

test: ## Run the tests that need only Go
	go test ./...

test-slow: ## Also run crash, power-cut, PostgreSQL and browser tests
	go test -tags slow -timeout 12m ./...

lint: ## Run golangci-lint and go vet
	$(GOLANGCI_LINT) run
	go vet -tags slow,chaos ./...

bench: ## Measure against baselines; ONLY=regexp picks suites
	go run ./bench -only '$(ONLY)'

clean:
	rm -rf bin dist
