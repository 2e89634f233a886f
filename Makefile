GO      ?= go
PREFIX  ?= $(if $(filter 0,$(shell id -u)),/usr/local,$(HOME)/.local)
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)

export CGO_ENABLED ?= 0
# Go's own stamp fails the build in a clone that another user owns, as under sudo.
export GOFLAGS := $(shell $(GO) env GOFLAGS) -buildvcs=false

# No pattern with "..." looks into a folder called testdata.
PACKAGES = ./... $(addprefix ./,$(sort $(dir $(wildcard testdata/*/*.go))))

BUILD = CGO_ENABLED=0 $(GO) build -ldflags '-s -w -X main.release=$(VERSION)'
# A sandbox is Linux, so on another system the guest is a second file.
GUEST = $(if $(filter linux,$(shell $(GO) env GOOS)),,bin/berth-linux-$(shell $(GO) env GOARCH))

.PHONY: build run test agents race fuzz soak bench lint images install bubblewrap

build: ## a static bin/berth
	$(BUILD) -o bin/berth ./cmd/berth
	$(if $(GUEST),GOOS=linux $(BUILD) -o $(GUEST) ./cmd/berth)

run: build bubblewrap ## onboard a sandbox called demo, and show it at work
	@sh cmd/berth/scripts/demo.sh bin/berth

test: bubblewrap ## all tests; says which real parts it had to skip
	@GO='$(GO)' sh testdata/run.sh

agents: bubblewrap ## all four real agents, from npm, on both runtimes
	@GO='$(GO)' BERTH_TEST_AGENTS=all BERTH_NO_SKIP=1 sh testdata/run.sh -v -run RealAgent ./cmd/berth/e2e

race: bubblewrap ## the tests, and the binary that they run, under the race detector
	@GO='$(GO)' sh testdata/race.sh

fuzz: ## every fuzz target, for FUZZTIME each
	@GO='$(GO)' sh testdata/fuzz.sh

soak: bubblewrap ## ten minutes of work while gateways, guests and the engine are killed
	@GO='$(GO)' sh testdata/soak.sh

bench: bubblewrap ## Berth beside its peers, with medians, ratios and goals
	@GO='$(GO)' sh testdata/bench.sh

lint:
	$(GO) vet -tags crashtest $(PACKAGES)
	golangci-lint run $(PACKAGES)

images: build bubblewrap ## the pictures in docs/images, from real output; needs Linux and tmux
	$(GO) build -o bin/screens ./testdata/screens
	sh testdata/screens/studio.sh bin/berth bin/screens testdata/screens/scenes.sh docs/images

install: build
	install -d '$(DESTDIR)$(PREFIX)/bin'
	install -m 755 bin/berth $(GUEST) '$(DESTDIR)$(PREFIX)/bin'

bubblewrap:
	@sh cmd/berth/scripts/bubblewrap.sh
