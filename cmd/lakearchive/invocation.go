package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/lakearchive/lakearchive/cmd/internal/config"
	"github.com/lakearchive/lakearchive/cmd/internal/output"
	"github.com/lakearchive/lakearchive/cmd/internal/pipeline"
	"github.com/lakearchive/lakearchive/internal/redact"
	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake/azure"
)

// maxWorkers is far more than any machine gains from.
const maxWorkers = 1024

// invocation is one run of one command: what the user typed and where the answer goes.
type invocation struct {
	flags   *cli.Context
	config  *config.Config // empty if there is no file, or the command reads none
	out     *output.Printer
	now     func() time.Time
	workers int // 0 unless the user gave a limit
	dryRun  bool
}

// invoke runs c. Every error that it returns has been printed.
func (p process) invoke(flags *cli.Context, c command) error {
	inv := &invocation{flags: flags, out: p.newPrinter(flags.Bool("json"), flags.Bool("quiet")), now: p.now, dryRun: flags.Bool("dry-run")}
	err := inv.prepare(c)
	if err == nil {
		ctx := work.WithBudget(flags.Context, inv.budget())
		err = profiled(func() error { return c.run(ctx, inv) })
	}
	failures := inv.report(nil, err)
	return inv.report(failures, inv.out.Close()).orNil()
}

// budget is shared by all that the command does at once.
func (inv *invocation) budget() *work.Budget {
	location, _ := inv.lakeLocation() // a command that needs a lake reports its absence
	return work.NewBudget(work.Limits{Workers: inv.workers, Remote: azure.IsLocation(location)})
}

// report prints err, unless it is nil or has been printed, and adds it to failures.
func (inv *invocation) report(failures reported, err error) reported {
	interrupted := errors.New("interrupted; no row is lost; run the same command again to finish")
	if inv.flags.Bool("due") {
		// The job has had its turn, so the same command would find nothing due.
		interrupted = errors.New("interrupted; no row is lost; the next scheduled run finishes the work")
	}
	if entities, ok := errors.AsType[pipeline.Failures](err); ok {
		for _, failed := range entities {
			failures = append(failures, failed)
		}
		if slices.ContainsFunc(entities, func(e *pipeline.EntityError) bool { return pipeline.Interrupted(inv.flags.Context, e) }) {
			inv.out.Error(interrupted)
		}
		return failures
	}
	switch {
	case err == nil:
		return failures
	case isReported(err):
	case pipeline.Interrupted(inv.flags.Context, err):
		inv.out.Error(interrupted)
	default:
		inv.out.Error(err)
	}
	return append(failures, err)
}

func (p process) newPrinter(json, quiet bool) *output.Printer {
	stderr, isFile := p.stderr.(*os.File)
	options := output.Options{
		Stdout:     p.stdout,
		Stderr:     p.stderr,
		JSON:       json,
		Quiet:      quiet,
		Width:      terminalWidth(p.stdout),
		Terminal:   isFile && term.IsTerminal(int(stderr.Fd())),
		Pipeline:   strings.EqualFold(os.Getenv("TF_BUILD"), "true"),
		SummaryDir: os.Getenv("AGENT_TEMPDIRECTORY"),
	}
	for _, name := range []string{"AZURE_STORAGE_KEY", "AZURE_STORAGE_ACCOUNT_KEY", "AZURE_STORAGE_SAS_TOKEN", "AZURE_CLIENT_SECRET", "SYSTEM_ACCESSTOKEN"} {
		options.Secrets = append(options.Secrets, os.Getenv(name))
	}
	return output.New(options)
}

// terminalWidth returns 0 for a file or a pipe, unless COLUMNS asks for a width.
func terminalWidth(w io.Writer) int {
	if columns, err := strconv.Atoi(os.Getenv("COLUMNS")); err == nil && columns > 0 {
		return columns
	}
	if file, ok := w.(*os.File); ok {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil {
			return width
		}
	}
	return 0
}

// prepare checks the arguments and reads what all commands share.
func (inv *invocation) prepare(c command) error {
	if err := checkFlagValues(inv.flags); err != nil {
		return err
	}
	// The library stops reading flags at the first argument, so a --dry-run
	// after a stray word would be ignored.
	args := inv.flags.Args().Slice()
	if c.argument == "" && len(args) > 0 {
		return usagef("unexpected argument %s; nothing was done; put a flag before each value, and quotes around one with spaces; see %s --help", redact.Quote(args[0]), inv.flags.Command.HelpName)
	}
	if len(args) > 1 {
		return usagef("unexpected argument %s; nothing was done; flags go before %s", redact.Quote(args[1]), c.argument)
	}

	if text := inv.flags.String("workers"); text != "" {
		workers, err := strconv.Atoi(text)
		if err != nil || workers < 1 || workers > maxWorkers {
			return usagef("--workers: %q is not a number from 1 to %d", text, maxWorkers)
		}
		inv.workers = workers
	}
	return inv.loadConfig(c)
}

func (inv *invocation) loadConfig(c command) error {
	inv.config = &config.Config{}
	if c.ignoresConfig {
		return nil
	}
	named := inv.flags.String("config")
	loaded, err := config.Load(cmp.Or(named, config.DefaultPath), os.LookupEnv)
	if named == "" && errors.Is(err, fs.ErrNotExist) {
		return refuseMisnamedConfig()
	}
	if err == nil {
		inv.config = loaded
	}
	return err
}

// refuseMisnamedConfig keeps a command from going on without the holds and delete
// windows of a config that was saved under a like name.
func refuseMisnamedConfig() error {
	for _, name := range []string{"lakearchive.yml", config.DefaultPath + ".txt"} {
		if _, err := os.Stat(name); err == nil {
			return usagef("the config must be named %s, but this folder holds %s; rename it, or name it with --config", config.DefaultPath, name)
		}
	}
	return nil
}

// profiled runs fn, and writes a CPU profile of it if LAKEARCHIVE_CPUPROFILE names a file.
func profiled(fn func() error) error {
	path := os.Getenv("LAKEARCHIVE_CPUPROFILE")
	if path == "" {
		return fn()
	}
	file, err := os.Create(path)
	if err != nil {
		return fmt.Errorf("create CPU profile: %w", err)
	}
	if err = pprof.StartCPUProfile(file); err == nil {
		err = fn()
		pprof.StopCPUProfile()
	}
	return errors.Join(err, file.Close())
}
