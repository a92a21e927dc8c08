// Package sample plays the bc2adls exporter for the demo. It writes what the
// exporter would: definitions, manifests and CSV deltas, the same on every run.
package sample

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rule"
)

// Ledger is one sample table.
type Ledger struct {
	Name string
	// Rule is how a user would split it.
	Rule rule.Rule

	rows    int
	columns []column
}

type column struct {
	name, displayName, format string
	value                     func(entry) string
}

// field quotes texts, as the exporter does.
func (c column) field(e entry) string {
	if c.format == "String" {
		return `"` + c.value(e) + `"`
	}
	return c.value(e)
}

// entry is one version of one row.
type entry struct {
	number, version int
	posted          time.Time
	cents           int
}

// Ledgers returns the general ledger, and a customer ledger with open entries.
func Ledgers() []Ledger {
	closed := rule.Rule{Column: "PostingDate-4", Before: "2025-01-01"}
	settled := closed
	settled.Where = []rule.Guard{{Column: "Open-36", Op: rule.Equal, Value: "false"}}
	return []Ledger{
		{"GLEntry-17", closed, 20_000, columnsWith(
			column{"GLAccountNo-3", "G/L Account No.", "String", func(e entry) string { return strconv.Itoa(1000 + e.number%400) }},
			column{"Amount-17", "Amount", "Decimal", amount})},
		{"CustLedgerEntry-21", settled, 4_000, columnsWith(
			column{"CustomerNo-3", "Customer No.", "String", func(e entry) string { return fmt.Sprintf("C%d", 10000+e.number%250) }},
			column{"SalesLCY-18", "Sales (LCY)", "Decimal", amount},
			column{"Open-36", "Open", "Boolean", func(e entry) string { return strconv.FormatBool(e.number%20 == 0) }})},
	}
}

func amount(e entry) string { return fmt.Sprintf("%.2f", float64(e.cents)/100) }

// The system columns, by which a delta names a row and its version.
const (
	timestamp = "timestamp-0"
	systemID  = "systemId-2000000000"
	company   = "$Company"
)

func columnsWith(own ...column) []column {
	return slices.Concat([]column{
		{"EntryNo-1", "Entry No.", "Int32", func(e entry) string { return strconv.Itoa(e.number) }},
		{"PostingDate-4", "Posting Date", "Date", func(e entry) string { return e.posted.Format(time.DateOnly) }},
		{"DocumentNo-6", "Document No.", "String", func(e entry) string { return fmt.Sprintf("DOC%06d", e.number/4) }},
		{"Dimension1-23", "Department Code", "String", func(e entry) string { return fmt.Sprintf("DEP%d", 1+(e.number+e.version)%12) }},
	}, own, []column{
		{timestamp, "timestamp", "Int64", func(e entry) string { return strconv.Itoa(1_000_000*e.version + e.number) }},
		{systemID, "$systemId", "String", func(e entry) string { return fmt.Sprintf("{%08X-0000-4000-8000-000000000000}", e.number) }},
		{"SystemCreatedAt-2000000001", "SystemCreatedAt", "DateTime", func(e entry) string { return e.posted.Format("2006-01-02T15:04:05.000Z") }},
		{company, company, "String", func(e entry) string { return []string{"CRONUS Danmark", "CRONUS UK", "CRONUS USA"}[e.number%3] }},
	})
}

// entry spreads the first export's rows over 2021 to 2026. Later ones follow on the last day.
func (l Ledger) entry(number, version int) entry {
	const days = 6*365 + 1
	day := min((number-1)*days/l.rows, days-1)
	cents := rand.New(rand.NewPCG(uint64(number), 0)).IntN(2_000_000) - 900_000
	return entry{number, version, time.Date(2021, 1, 1+day, 9, 0, 0, 0, time.UTC), cents}
}

// ExportAll writes the first export, which holds every row.
func (l Ledger) ExportAll(ctx context.Context, st lake.Store) error {
	var entries []entry
	for number := 1; number <= l.rows; number++ {
		entries = append(entries, l.entry(number, 0))
	}
	return l.export(ctx, st, "first.csv", entries, nil)
}

// DeletedEntry is the number of an entry of the first year that ExportChanges deletes.
const DeletedEntry = 42

// ExportChanges writes a later export: 300 new entries, 2 postings into a closed
// year, 25 corrections and 3 deletions.
func (l Ledger) ExportChanges(ctx context.Context, st lake.Store) error {
	var entries, deleted []entry
	for i := 1; i <= 302; i++ {
		entries = append(entries, l.entry(l.rows+i, 0))
	}
	for i := range 2 {
		entries[i].posted = time.Date(2024, 12, 31, 9, 0, 0, 0, time.UTC)
	}
	for i := range 25 {
		entries = append(entries, l.entry(1+i*l.rows/25, 1))
	}
	for _, number := range []int{DeletedEntry, l.rows - 1, l.rows} {
		deleted = append(deleted, l.entry(number, 1))
	}
	return l.export(ctx, st, "changes.csv", entries, deleted)
}

// export sends a deleted row as its key and its timestamp, with the rest blank.
func (l Ledger) export(ctx context.Context, st lake.Store, name string, entries, deleted []entry) error {
	var file bytes.Buffer
	line := func(field func(column) string) {
		var fields []string
		for _, c := range l.columns {
			fields = append(fields, field(c))
		}
		file.WriteString(strings.Join(fields, ",") + "\r\n")
	}
	line(func(c column) string { return c.name })
	for _, e := range entries {
		line(func(c column) string { return c.field(e) })
	}
	for _, e := range deleted {
		line(func(c column) string {
			if c.name == timestamp || c.name == systemID || c.name == company {
				return c.field(e)
			}
			return ""
		})
	}
	_, err := lake.WriteFile(ctx, st, lake.Target{Name: entity.LayoutOf(l.Name).Deltas() + "/" + name}, file.Bytes())
	return err
}
