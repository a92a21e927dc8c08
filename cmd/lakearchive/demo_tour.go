package main

import (
	"bytes"
	"context"
	"fmt"
	"strconv"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/cmd/internal/output"
	"github.com/lakearchive/lakearchive/cmd/internal/pipeline"
	"github.com/lakearchive/lakearchive/cmd/internal/report"
	"github.com/lakearchive/lakearchive/cmd/internal/sample"
	"github.com/lakearchive/lakearchive/consolidate"
	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/lake/scan"
	"github.com/lakearchive/lakearchive/publish"
	"github.com/lakearchive/lakearchive/retain"
	"github.com/lakearchive/lakearchive/split"
)

// A demoStep is one command of the demo, and what the lake held after it.
type demoStep struct {
	Command string      `json:"command"`
	Summary string      `json:"summary"`
	Rows    entity.Rows `json:"rows"`
	// Entry says where the entry is that the demo follows.
	Entry string `json:"entry"`
}

// A demoTour runs the demo's commands, and writes what they did into its result.
type demoTour struct {
	lake    *pipeline.Lake
	ledgers []sample.Ledger
	result  *demoResult
}

// A demoAction runs one command on a ledger, and says in a few words what happened.
type demoAction func(ctx context.Context, ledger sample.Ledger) (summary string, err error)

// play takes the first ledger through every step. The others are only split and
// consolidated, so that the user has something left to try.
func (t demoTour) play(ctx context.Context) error {
	first := t.ledgers[:1]
	for _, step := range []struct {
		command string
		ledgers []sample.Ledger
		act     demoAction
	}{
		{"consolidate", t.ledgers, t.load}, {"split", t.ledgers, t.split}, {"consolidate", t.ledgers, t.change},
		{"publish", first, t.publish}, {"find", first, t.find}, {"expire", first, t.expire},
		{"verify", first, t.verify}, {"report", first, t.report},
	} {
		for i, ledger := range step.ledgers {
			summary, err := step.act(ctx, ledger)
			if err == nil && i == 0 {
				err = t.observe(ctx, ledger, demoStep{Command: step.command, Summary: summary})
			}
			if err != nil {
				return &pipeline.EntityError{Entity: ledger.Name, Err: err}
			}
		}
	}
	return nil
}

// observe adds a step to the result, with what the lake holds now.
func (t demoTour) observe(ctx context.Context, ledger sample.Ledger, step demoStep) error {
	s, err := entity.Load(ctx, t.lake.Store, ledger.Name)
	if err != nil {
		return err
	}
	rows, err := t.findEntry(ctx, ledger)
	switch {
	case err != nil:
		return err
	case len(rows) == 0:
		step.Entry = "destroyed"
	case rows[0].Place == "live":
		step.Entry = "live"
	case rows[0].Run == "":
		step.Entry = "archived"
	default:
		step.Entry = "set aside"
	}
	step.Rows = entity.RowsOf(s.Files)
	t.result.Steps = append(t.result.Steps, step)
	return nil
}

func (t demoTour) findEntry(ctx context.Context, ledger sample.Ledger) ([]scan.StoredRow, error) {
	guard := rule.Guard{Column: "EntryNo", Op: rule.Equal, Value: strconv.Itoa(sample.DeletedEntry)}
	found, err := retain.Find(ctx, t.lake.Store, ledger.Name, []rule.Guard{guard}, calendar.Zone{}, 1)
	if err != nil {
		return nil, err
	}
	return found.Rows, nil
}

// options leaves out the manifests that the lake was opened with, since each step changes them.
func (t demoTour) options(ledger sample.Ledger) entity.Options {
	opts := t.lake.Options(ledger.Name)
	opts.Manifests = nil
	return opts
}

func (t demoTour) consolidate(ctx context.Context, ledger sample.Ledger) (consolidate.Result, error) {
	return consolidate.Run(ctx, t.lake.Store, ledger.Name, consolidate.Options{Common: consolidate.Common{Options: t.options(ledger)}})
}

func (t demoTour) load(ctx context.Context, ledger sample.Ledger) (string, error) {
	if err := ledger.ExportAll(ctx, t.lake.Store); err != nil {
		return "", err
	}
	r, err := t.consolidate(ctx, ledger)
	return "Took in the first export: " + output.Plural(r.Inserted, "row"), err
}

func (t demoTour) split(ctx context.Context, ledger sample.Ledger) (string, error) {
	r, err := split.Run(ctx, t.lake.Store, ledger.Name, split.Options{Options: t.options(ledger), Rule: ledger.Rule})
	t.result.Splits = append(t.result.Splits, r)
	return fmt.Sprintf("Archived %s dated before %s", output.Plural(r.Archived, "row"), r.Rule.Before), err
}

func (t demoTour) change(ctx context.Context, ledger sample.Ledger) (string, error) {
	if err := ledger.ExportChanges(ctx, t.lake.Store); err != nil {
		return "", err
	}
	r, err := t.consolidate(ctx, ledger)
	t.result.Consolidations = append(t.result.Consolidations, r)
	return fmt.Sprintf("Merged an export: %d new, %d changed, %d deleted", r.Inserted, r.Updated, r.Deleted), err
}

func (t demoTour) publish(ctx context.Context, ledger sample.Ledger) (string, error) {
	opts := publish.Options{Options: t.options(ledger)}
	opts.Table.Publish = new(true)
	plan, err := publish.NewPlan(ctx, t.lake.Store, ledger.Name, opts)
	if err != nil {
		return "", err
	}
	r, err := plan.Apply(ctx, t.lake.Store)
	return fmt.Sprintf("%s as a Delta table in %s", output.Plural(r.Rows, "row"), r.Folder), err
}

func (t demoTour) find(ctx context.Context, ledger sample.Ledger) (string, error) {
	rows, err := t.findEntry(ctx, ledger)
	if err != nil {
		return "", err
	}
	if len(rows) == 0 {
		return "", fmt.Errorf("entry %d was not found", sample.DeletedEntry)
	}
	return fmt.Sprintf("Entry %d of %s was %s, and is kept", sample.DeletedEntry, rows[0].Text(ledger.Rule.Column), rows[0].Reason), nil
}

func (t demoTour) expire(ctx context.Context, ledger sample.Ledger) (string, error) {
	const before = "2022-01-01"
	opts := retain.Options{Options: t.options(ledger), Reason: "the retention period is over", Confirmed: true}
	r, err := retain.Expire(ctx, t.lake.Store, ledger.Name, before, opts)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("Destroyed %s dated before %s", output.Plural(r.Rows.Total(), "row"), before), nil
}

func (t demoTour) verify(ctx context.Context, ledger sample.Ledger) (string, error) {
	v, err := audit.Verify(ctx, t.lake.Store, ledger.Name, audit.Options{})
	if err != nil {
		return "", err
	}
	if len(v.Problems) > 0 {
		return "", fmt.Errorf("%w: %s", errProblems, v.Problems[0].Detail)
	}
	t.result.Account, t.result.counted = v.Account, entity.Rows{Live: v.Live.Rows, Archive: v.Archive.Rows}
	return fmt.Sprintf("Read %s: sound, and as the account says", output.Plural(v.Live.Files+v.Archive.Files, "file")), nil
}

// report writes the receipt into the lake, which is the only place that the demo writes to.
func (t demoTour) report(ctx context.Context, ledger sample.Ledger) (string, error) {
	evidence, err := audit.Examine(ctx, t.lake.Store, ledger.Name, audit.Options{})
	if err != nil {
		return "", err
	}
	var page bytes.Buffer
	receipt := report.Receipt{Lake: t.result.Lake, Made: t.lake.Now().UTC(), Version: buildVersion()}
	if err := receipt.WritePage(&page, []report.Entity{report.NewEntity(evidence)}, nil); err != nil {
		return "", err
	}
	t.result.Receipt = "receipt.html"
	_, err = lake.WriteFile(ctx, t.lake.Store, lake.Target{Name: t.result.Receipt}, page.Bytes())
	return fmt.Sprintf("Wrote %s, with the exact sums of %s", t.result.Receipt, output.Plural(len(evidence.Figures.Years), "year")), err
}
