version: "3"

vars:
  VERSION:
    sh: git describe --tags --always --dirty 2>/dev/null || echo dev
  DELTA_RS: "{{.ROOT_DIR}}/.cache/delta-rs"
  GOLANGCI_LINT: github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

tasks:
  default:
    cmds: ["{{.TASK_EXE}} --list"]
    silent: true

  build:
    desc: Build bin/lakearchive
    env: {CGO_ENABLED: "0"}
    cmds:
      - go build -trimpath -ldflags "-X main.version={{.VERSION}}" -o bin/ ./cmd/lakearchive

  test:
    desc: Install what the tests need, and run them
    deps: [postgres, azurite]
    cmds: ["go test {{.CLI_ARGS}} ./..."]

  race:
    desc: Run the tests, with shorter sweeps, under the race detector
    deps: [postgres, azurite]
    cmds: ['CGO_ENABLED=1 go test -race -short {{.CLI_ARGS}} {{.PACKAGES | default "./..."}}']

  delta:
    desc: Install delta-rs, and have it read the Delta tables, also beside runs and kills
    deps: [delta-rs]
    env: {LAKEARCHIVE_TEST_PYTHON: "{{.DELTA_RS}}/bin/python"}
    cmds: ["go test -run DeltaRS {{.CLI_ARGS}} ./publish"]

  lint:
    desc: Run go vet and golangci-lint
    cmds:
      - go vet ./...
      - go run {{.GOLANGCI_LINT}} run

  bench:
    desc: Time the built binary beside its peers (task bench -- -list)
    deps: [partman, azurite]
    cmds: ["go run ./fixtures/bench {{.CLI_ARGS}}"]

  soak:
    desc: Kill the built binary 1,000 times and check every row
    deps: [postgres, azurite]
    cmds: ["go run ./fixtures/soak {{.CLI_ARGS}}"]

  fuzz:
    desc: Fuzz each parser for FUZZTIME (default 5m)
    cmds:
      - |
        for package in $(go list ./...); do
          for target in $(go test -list '^Fuzz' "$package"); do
            case $target in Fuzz*)
              go test -run '^$' -fuzz "^$target\$" -fuzztime {{.FUZZTIME | default "5m"}} -fuzzminimizetime 10x "$package" || exit 1
            esac
          done
        done

  dist:
    desc: Build release archives and their checksums in dist/
    cmds: ["go run ./cmd/internal/dist -version {{.VERSION}} {{.CLI_ARGS}}"]

  demo:azurite:
    desc: Start Azurite and run the demo on it
    deps: [azurite]
    cmds: ["go run ./fixtures/azurite/withazurite go run ./cmd/lakearchive demo --lake az://demo"]

  postgres:
    desc: Install PostgreSQL if it is missing; the tests start their own server
    status: ["command -v initdb || ls /usr/lib/postgresql/*/bin/initdb"]
    cmds:
      - {task: install, vars: {PACKAGES: postgresql}}

  partman:
    desc: Install pg_partman, the peer of the SQL benchmark, if it is missing
    deps: [postgres]
    status: ["ls /usr/share/postgresql/*/extension/pg_partman.control || ! command -v apt-get"]
    cmds:
      - {task: install, vars: {PACKAGES: "postgresql-$(ls /usr/lib/postgresql | tail -n 1)-partman"}}

  azurite:
    desc: Install Azurite from npm if it is missing
    preconditions:
      - {sh: command -v npm, msg: "Azurite needs Node.js 20 or later, with npm: install them and run this again"}
    cmds: ["go run ./fixtures/azurite/withazurite"]

  delta-rs:
    desc: Install delta-rs, PyArrow and DuckDB from conda-forge if they are missing
    status: ["'{{.DELTA_RS}}/bin/python' -c 'import deltalake, duckdb, pyarrow.dataset'"]
    preconditions:
      - {sh: command -v micromamba, msg: "delta-rs is installed with micromamba: put it on PATH and run this again"}
    cmds:
      - micromamba create --yes --quiet --prefix '{{.DELTA_RS}}' --channel conda-forge python=3.12 deltalake=1.5 pyarrow python-duckdb

  install:
    internal: true
    preconditions:
      - {sh: command -v apt-get, msg: "install {{.PACKAGES}}, put its programs on PATH and run this again"}
    vars:
      SUDO:
        sh: '[ "$(id -u)" = 0 ] || echo sudo'
    cmds:
      - "{{.SUDO}} apt-get update -q"
      - "{{.SUDO}} env DEBIAN_FRONTEND=noninteractive apt-get install -qy {{.PACKAGES}}"
