VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
IMG ?= robotlb:dev
REPOSITORY ?=
DIST ?= dist
RELEASE ?=
CONTAINER_TOOL ?= docker
FUZZTIME ?= 10s
TRAFFIC ?=
CLUSTER ?=
LIVE ?=
SOAK ?=
LIVE_TEST_ENDPOINT ?= https://api.hetzner.cloud/v1

# Static, as in the image. All targets but "test" then share one set of compiled packages.
export CGO_ENABLED := 0

# A digest depends on the version of Go, so releases use exactly that of go.mod, unless the user has set GOTOOLCHAIN.
PINNED_GO = GOTOOLCHAIN=$(patsubst auto,$(shell sed -n 's/^toolchain //p' go.mod),$(shell go env GOTOOLCHAIN))

.DEFAULT_GOAL := help
.PHONY: help build test test-traffic test-cluster live-test lint vet generate verify vulncheck push dist image image-files demo playground bench soak fuzz

help: ## List the targets
	@awk -F':.*## ' '/^[a-z-]+:.*## / {printf "  %-13s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build bin/robotlb
	go build -ldflags '-X main.version=$(VERSION)' -o bin/robotlb ./cmd/robotlb

# The product's code runs in one goroutine in these packages' tests, which the race detector makes several times slower.
NO_RACE := .*/(hack/release.*|internal/(annotation|desired|owner|plan|resolve|testing/(admission|docs|soak|traffic/install)))

# -count=1: the test cache cannot see the binary and the chart that tests hand to other programs.
# -vet=off: "make vet" does that, and here it would analyse every dependency again.
# The e2e tests take longest, so they start first.
# GOGC trades memory for CPU, in the compiler, the tests and their API servers.
test: export GOGC := 300
test: ## Run all tests, against a real API server and the simulator
	go test -count=1 -vet=off $$(go list ./... | grep -Ex '$(NO_RACE)')
	CGO_ENABLED=1 go test -race -count=1 -vet=off -timeout 40m ./internal/testing/e2e $$(go list ./... | grep -Evx '$(NO_RACE)')

test-traffic: ## Count lost requests with real packets, on Linux; TRAFFIC=-h lists the flags
	go run ./internal/testing/traffic $(TRAFFIC)

# Not "go run", which leaves its directory behind when it is killed.
test-cluster: ## Follow the manual on two real kubelets, as root on Linux; CLUSTER=-h lists the flags
	go build -o bin/test-cluster ./internal/testing/traffic/install
	exec bin/test-cluster $(CLUSTER)

# Not "go run", which would not pass SIGTERM on, so the experiments would continue.
live-test: ## Test our assumptions in a spare Hetzner project, which costs money; LIVE=-h lists the flags
	go build -o bin/livetest ./hack/livetest
	exec bin/livetest -endpoint $(LIVE_TEST_ENDPOINT) $(LIVE)

# A cache for each checkout: cached findings name the files of the checkout that made them, which no exclusion matches in another.
lint: ## Lint the code, its tests, the chart and the workflows
	tool=$$(hack/tools.sh golangci-lint) && GOLANGCI_LINT_CACHE='$(CURDIR)/bin/lint-cache' "$$tool" run ./...
	tool=$$(hack/tools.sh helm) && "$$tool" lint --strict charts/robotlb --set token.existingSecret=hcloud
	tool=$$(hack/tools.sh actionlint) && "$$tool"

vet: ## Compile everything and run go vet
	go vet ./...

generate: ## Rewrite the chart's tables and the reference pages from the code, and config/ from the chart
	go run ./hack/genchart
	hack/manifests.sh
	go run ./hack/gendocs

verify: ## Fail if a generated file is stale
	go run ./hack/genchart -check
	hack/manifests.sh -check
	go run ./hack/gendocs -check

vulncheck: ## Look up the known vulnerabilities of the code that robotlb calls, which needs the internet
	tool=$$(hack/tools.sh govulncheck) && $(PINNED_GO) "$$tool" ./cmd/robotlb

push: ## Build the image for amd64 and arm64 and push it as IMG, with only Go
	$(PINNED_GO) go run ./hack/release push -image '$(IMG)' -version '$(VERSION)' $(RELEASE)

dist: ## Write release VERSION to DIST, for an image that will be published in REPOSITORY
	$(PINNED_GO) go run ./hack/release dist -image '$(REPOSITORY)' -version '$(VERSION)' -out '$(DIST)' $(RELEASE)

image: ## Build the image IMG for this machine, with Docker
	$(CONTAINER_TOOL) build --build-arg VERSION=$(VERSION) --tag $(IMG) .

# The Dockerfile calls this.
image-files:
	$(PINNED_GO) go run ./hack/release files -arch '$(ARCH)' -version '$(VERSION)' -out bin/image $(RELEASE)

demo: ## Show robotlb at work, with no cluster and no Hetzner account
	go run ./hack/demo

playground: ## Leave the demo's cluster and simulator running
	go run ./hack/demo -playground

bench: ## Measure requests, latency and memory
	go run ./hack/bench

soak: ## Check 10000 random histories from a fresh seed; SOAK='-histories 500 -first-seed 7' picks others
	go test ./internal/testing/soak -run TestHistories -count=1 -timeout 0 -v -histories 10000 -first-seed 0 $(SOAK)

fuzz: ## Run every fuzz test for FUZZTIME
	hack/fuzz.sh $(FUZZTIME)
