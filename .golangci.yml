version: "2"

run:
  tests: true

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, forbidigo, misspell, nolintlint, unconvert]

  exclusions:
    rules:
      # Closing something that was only read, or cleaning up after an error, has nothing to report.
      - linters: [errcheck]
        source: '^\s*defer .*\.(Close|Rollback|RemoveAll)\('
      - linters: [forbidigo]
        path: '(main|_test)\.go$'

  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    forbidigo:
      forbid:
        - {pattern: '^os\.Exit$', msg: only main exits}
        - {pattern: '^(fmt\.Print(|f|ln)|print|println)$', msg: write to the stream that was passed in}
    nolintlint:
      require-explanation: true
      require-specific: true

    # Imports run downward (docs/reference/architecture.md), and each outside library has one home.
    depguard:
      rules:
        below-cmd:
          files: [$all, "!**/cmd/**"]
          deny:
            - {pkg: github.com/lakearchive/lakearchive/cmd, desc: nothing imports the commands}
            - {pkg: github.com/urfave/cli, desc: the command line belongs to cmd}
        no-fixtures:
          files: [$all, "!$test", "!**/fixtures/**"]
          deny:
            - {pkg: github.com/lakearchive/lakearchive/fixtures, desc: only tests use fixtures}
            - {pkg: testing, desc: test libraries stay out of the binary}
        command-line:
          files: ["**/cmd/internal/**"]
          deny:
            - {pkg: github.com/urfave/cli, desc: the command line belongs to cmd/lakearchive}
        nouns:
          files: ["**/lake/**", "**/manifest/**", "**/internal/{backoff,calendar,redact,spelling,work}/**", "!$test"]
          deny:
            - &split {pkg: github.com/lakearchive/lakearchive/split, desc: "verbs stand on top, and import no other verb"}
            - &consolidate {pkg: github.com/lakearchive/lakearchive/consolidate, desc: "verbs stand on top, and import no other verb"}
            - &compact {pkg: github.com/lakearchive/lakearchive/compact, desc: "verbs stand on top, and import no other verb"}
            - &retain {pkg: github.com/lakearchive/lakearchive/retain, desc: "verbs stand on top, and import no other verb"}
            - &publish {pkg: github.com/lakearchive/lakearchive/publish, desc: "verbs stand on top, and import no other verb"}
            - &audit {pkg: github.com/lakearchive/lakearchive/audit, desc: "verbs stand on top, and import no other verb"}
            - &warehouse {pkg: github.com/lakearchive/lakearchive/warehouse, desc: "verbs stand on top, and import no other verb"}
        split:
          files: ["**/split/**", "!$test"]
          deny: [*consolidate, *compact, *retain, *publish, *audit, *warehouse]
        consolidate:
          files: ["**/consolidate/**", "!$test"]
          deny: [*split, *compact, *retain, *publish, *audit, *warehouse]
        compact:
          files: ["**/compact/**", "!$test"]
          deny: [*split, *consolidate, *retain, *publish, *audit, *warehouse]
        retain:
          files: ["**/retain/**", "!$test"]
          deny: [*split, *consolidate, *compact, *publish, *audit, *warehouse]
        publish:
          files: ["**/publish/**", "!$test"]
          deny: [*split, *consolidate, *compact, *retain, *audit, *warehouse]
        audit:
          files: ["**/audit/**", "!$test"]
          deny: [*split, *consolidate, *compact, *retain, *publish, *warehouse]
        warehouse:
          files: ["**/warehouse/**", "!$test"]
          deny: [*split, *consolidate, *compact, *retain, *publish, *audit]
        sql-without-lake:
          files: ["**/warehouse/**", "!**/warehouse/offload/**", "!$test"]
          deny:
            - &lake {pkg: github.com/lakearchive/lakearchive/lake, desc: imports run downward}
            - &manifest {pkg: github.com/lakearchive/lakearchive/manifest, desc: imports run downward}
        entity:
          files: ["**/lake/entity/**", "!$test"]
          deny:
            - &rewrite {pkg: github.com/lakearchive/lakearchive/lake/rewrite, desc: imports run downward}
        below-entity:
          files: ["**/lake/**", "!**/lake/{entity,figures,intake,rewrite,scan}/**", "!$test"]
          deny:
            - *rewrite
            - {pkg: github.com/lakearchive/lakearchive/lake/entity, desc: imports run downward}
        storage:
          files: ["**/lake/*.go", "**/lake/{azure,columnar,local,spill}/*.go", "!$test"]
          deny: [*manifest]
        bottom:
          files: ["**/manifest/*.go", "**/internal/{backoff,calendar,redact,spelling,work}/**", "!$test"]
          deny: [*lake]
        pools:
          files: [$all, "!$test", "!**/fixtures/**", "!**/internal/work/**", "!**/lake/azure/**", "!**/warehouse/**"]
          deny:
            - {pkg: golang.org/x/sync, desc: what runs at once is decided by internal/work}
        azure-sdk:
          files: [$all, "!$test", "!**/fixtures/**", "!**/lake/azure/**", "!**/warehouse/sqlserver/**"]
          deny:
            - {pkg: github.com/Azure, desc: the Azure SDK belongs to lake/azure}
        parquet:
          files: [$all, "!$test", "!**/fixtures/**", "!**/lake/columnar/**", "!**/manifest/deltalog/**"]
          deny:
            - {pkg: github.com/parquet-go, desc: Parquet encoding belongs to lake/columnar}
        arrow:
          files: [$all, "!$test", "!**/fixtures/**", "!**/lake/columnar/**", "!**/consolidate/**", "!**/warehouse/**"]
          deny:
            - {pkg: github.com/apache/arrow, desc: Arrow holds only typed rows from outside}
        drivers:
          files: [$all, "!$test", "!**/fixtures/**", "!**/warehouse/**"]
          deny:
            - {pkg: github.com/jackc, desc: database drivers belong to warehouse}
            - {pkg: github.com/microsoft/go-mssqldb, desc: database drivers belong to warehouse}
