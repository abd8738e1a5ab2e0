version: "2"

run:
  timeout: 20m
  allow-serial-runners: true

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bodyclose
    - depguard
    - errorlint
    - exhaustive
    - forbidigo
    - gocritic
    - gocyclo
    - misspell
    - nilerr
    - nolintlint
    - unconvert
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    forbidigo:
      forbid:
        - pattern: ^owner\.(Label|Marker)[A-Z]
          msg: only internal/owner reads and writes labels
    gocyclo:
      min-complexity: 15
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        pure:
          files:
            - "**/internal/annotation/**"
            - "**/internal/backoff/**"
            - "**/internal/balancer/**"
            - "**/internal/cli/diagnosis/**"
            - "**/internal/desired/**"
            - "**/internal/hccm/**"
            - "**/internal/memo/**"
            - "**/internal/notice/**"
            - "**/internal/owner/**"
            - "**/internal/plan/**"
            - "**/internal/ratelimit/**"
            - "**/internal/resolve/**"
            - "**/internal/sharing/**"
            - "**/internal/summary/**"
            - "!$test"
          deny:
            - pkg: sigs.k8s.io/controller-runtime
              desc: decisions are made on plain values; internal/controller talks to Kubernetes
            - pkg: github.com/hetznercloud/hcloud-go
              desc: decisions are made on plain values; internal/hetzner talks to Hetzner
        plan:
          files: ["**/internal/plan/**", "!$test"]
          list-mode: strict
          # What a goal is made of must not reach the code that orders the steps.
          allow: [$gostd, robotlb/internal/balancer, robotlb/internal/notice, robotlb/internal/slicex]
        hetzner:
          files: ["**/internal/hetzner/**", "!$test"]
          deny:
            - pkg: sigs.k8s.io/controller-runtime
              desc: the Hetzner client knows nothing of Kubernetes
            - pkg: k8s.io/api/
              desc: the Hetzner client knows nothing of Kubernetes
        syncer:
          files: ["**/internal/lbsync/**"]
          deny:
            - pkg: sigs.k8s.io/controller-runtime
              desc: the syncer has no Kubernetes client; internal/controller talks to Kubernetes
            - pkg: k8s.io/client-go
              desc: the syncer has no Kubernetes client; internal/controller talks to Kubernetes
            - pkg: github.com/hetznercloud/hcloud-go
              desc: go through internal/hetzner
        controller:
          files: ["**/internal/controller/**", "!$test"]
          deny:
            - pkg: github.com/hetznercloud/hcloud-go
              desc: go through internal/hetzner
        simulator:
          files: ["**/internal/testing/hetznersim/**", "!$test"]
          list-mode: lax
          allow:
            - robotlb/internal/testing/hetznersim
          deny:
            - pkg: robotlb/
              desc: the simulator shares no code with the operator, so that it cannot share its mistakes
        product:
          files:
            - "**/cmd/**"
            - "**/internal/**"
            - "!**/internal/testing/**"
            - "!$test"
          deny:
            - pkg: robotlb/internal/testing
              desc: test code is never linked into robotlb
            - pkg: github.com/google/go-containerregistry
              desc: build tools are never linked into robotlb
  exclusions:
    presets:
      - std-error-handling
    rules:
      - path: _test\.go
        linters: [gocyclo]
      - path: _test\.go|^hack/|^internal/testing/
        linters: [forbidigo]
      # Tests feed these typos to the checks for near misses.
      - path: _test\.go
        linters: [misspell]
        text: "`(NETWROK|DEFUALT|interfase)`"

formatters:
  enable:
    - gofmt
    - goimports

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
