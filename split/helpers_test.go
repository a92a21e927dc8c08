package split_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/cdm"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/intake"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/manifest"
	"github.com/lakearchive/lakearchive/split"
)

const (
	name   = "Entry-17"
	date   = "PostingDate-4"
	cutoff = "2025-01-01"
	root   = "data/" + name
)

var (
	entries = fixtures.Entity{Name: name, Columns: []fixtures.Column{
		{Name: "EntryNo-1", Type: fixtures.Int32},
		{Name: date, Type: fixtures.Date, DisplayName: "Posting Date"},
		{Name: "Open-36", Type: fixtures.Boolean},
		{Name: fixtures.Company, Type: fixtures.Text},
	}}
	neighbour = fixtures.Entity{Name: "Other-5", Columns: entries.Columns}
)

type row = readback.Row

// ledger is a small lake, and the rows in it.
type ledger struct {
	*laketest.Memory
	rows []row
}

// newLedger writes one file for each list of dates. Even entries are open, and
// every third is of company B.
func newLedger(t *testing.T, files ...[]string) *ledger {
	t.Helper()
	l := &ledger{Memory: laketest.NewMemory(laketest.Copying)}
	must(t, fixtures.WriteSchema(t.Context(), l, entries, neighbour))
	for i, dates := range files {
		l.add(t, fmt.Sprintf("part-%d.parquet", i), dates...)
	}
	return l
}

// usualLedger has a mixed file, one that is wholly old and one wholly new.
func usualLedger(t *testing.T) *ledger {
	t.Helper()
	return newLedger(t,
		[]string{"2023-05-01", "2025-01-01", "2024-12-31", "", "1753-01-01", "2026-03-01"},
		[]string{"2022-01-01", "2024-06-30"},
		[]string{"2025-02-02", "2026-12-31"})
}

func (l *ledger) add(t *testing.T, file string, dates ...string) {
	t.Helper()
	from := len(l.rows)
	for _, day := range dates {
		n := len(l.rows)
		r := row{"EntryNo-1": fmt.Sprint(n), "Open-36": fmt.Sprint(n%2 == 0), fixtures.Company: []string{"B", "A", "A"}[n%3]}
		if day != "" {
			r[date] = day
		}
		l.rows = append(l.rows, r)
	}
	must(t, entries.WriteData(t.Context(), l, file, l.rows[from:]))
}

func before(day calendar.Day) split.Options {
	return split.Options{Rule: rule.Rule{Column: date, Before: day}}
}

func guards(t *testing.T, texts ...string) []rule.Guard {
	t.Helper()
	parsed := []rule.Guard{}
	for _, text := range texts {
		g, err := rule.ParseGuard(text)
		must(t, err)
		parsed = append(parsed, g)
	}
	return parsed
}

func splitting(opts split.Options) func(context.Context, lake.Store) error {
	return func(ctx context.Context, st lake.Store) error {
		_, err := split.Run(ctx, st, name, opts)
		return err
	}
}

func restoring(ctx context.Context, st lake.Store) error {
	_, err := split.Restore(ctx, st, name, split.Options{NewNames: true})
	return err
}

// saying returns the context that the command line makes for a choice.
func saying(t *testing.T, choice intake.Choice) context.Context {
	return entity.WithOverwritingJobs(t.Context(), func(string) bool { return choice.EmptiesFolders() })
}

func mustSplit(t *testing.T, st lake.Store, opts split.Options) split.Result {
	t.Helper()
	result, err := split.Run(saying(t, opts.Rewritten), st, name, opts)
	must(t, err)
	return result
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Fatalf("%q lacks %q", got, part)
		}
	}
}

func load(t *testing.T, st lake.Reader) (*entity.Snapshot, cdm.Manifests) {
	t.Helper()
	s, err := entity.Load(t.Context(), st, name)
	must(t, err)
	manifests, err := s.Check(t.Context(), st, entity.Options{})
	must(t, err)
	return s, manifests
}

// wantSplit checks the rows of each side, the state and the manifests.
func wantSplit(t *testing.T, st lake.Reader, rows []row, archived func(row) bool) {
	t.Helper()
	live, archive := readback.Partition(rows, archived)
	readback.WantSides(t, st, name, live, archive)
	s, m := load(t, st)
	if !s.Recorded() || s.State.Pending != nil || s.State.Rule == nil {
		t.Fatalf("the state does not describe a finished split: %+v", s.State)
	}
	if got := entity.TotalOf(s.On(entity.Archive)); got.Rows != int64(len(archive)) || got.Files == 0 {
		t.Fatalf("the state has %+v in the archive, want %d rows", got, len(archive))
	}
	if m.Data.Location(name) != manifest.Live || m.All.Location(name) != manifest.Both || m.Deltas.Has(name) {
		t.Fatalf("manifests: data %s, all %s, deltas %v", m.Data.Location(name), m.All.Location(name), m.Deltas.Entities())
	}
}

// wantRestored checks that st holds the ledger as it was before any split.
func (l *ledger) wantRestored(t *testing.T, st lake.Reader) {
	t.Helper()
	readback.WantRows(t, "flat folder", readback.Folder(t, st, root), l.rows)
	readback.WantRows(t, "whole tree", readback.Tree(t, st, root), l.rows)
	for _, file := range []string{manifest.DataName, manifest.DeltasName} {
		if got, want := string(laketest.Read(t, st, file)), string(laketest.Read(t, l, file)); got != want {
			t.Fatalf("%s is\n%s\nwant\n%s", file, got, want)
		}
	}
	if s, m := load(t, st); s.Split || s.State.Rule != nil || m.All.Location(name) == manifest.Both {
		t.Fatalf("still split: state %+v, all-rows manifest %s", s.State, m.All.Location(name))
	}
}
