package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/cmd/internal/output"
	"github.com/lakearchive/lakearchive/cmd/internal/pipeline"
	"github.com/lakearchive/lakearchive/cmd/internal/report"
	"github.com/lakearchive/lakearchive/lake/azure"
)

func reportCommand() command {
	return command{
		name:    "report",
		summary: "write the receipt for a close: rows and exact sums, live against archived",
		about: `It verifies every row, and writes one HTML file that needs nothing else: the
verdict, the account, the figures by company and year, and what has changed in
or left the archive. A problem gives exit code 4.
With --json it writes that file only if --output names it.`,
		example: `lakearchive report --lake ./lake --entity GLEntry --output close-2024.html
lakearchive report --json > close-2024.json`,
		flags: lakeFlags(entityFlag(), pathFlag(),
			textFlag("output", "the HTML `FILE` to write (default: lakearchive-report-<time>.html)"),
			textFlag("date-column", "the column `C` that gives the years of an entity that is not split")),
		run: runReport,
	}
}

type reportResult struct {
	report.Receipt
	lakeResult[report.Entity]
	Page string `json:"page,omitempty"`
}

func runReport(ctx context.Context, inv *invocation) error {
	lk, err := inv.selectWithSettings(ctx)
	if err != nil {
		return err
	}
	var result reportResult
	if result.Receipt, err = receipt(inv); err != nil {
		return err
	}
	if result.Page, err = pagePath(inv, result.Receipt); err != nil {
		return err
	}
	entities, err := pipeline.EachAdmitted(ctx, lk, func(ctx context.Context, name string) (report.Entity, error) {
		evidence, err := audit.Examine(ctx, lk.Store, name, lk.AuditOptions(name))
		if err != nil {
			return report.Entity{}, asProblem(err)
		}
		return report.NewEntity(evidence), nil
	})
	result.lakeResult = newLakeResult(inv, lk.Store, entities, err)
	failures := inv.report(nil, err)
	if len(entities) == 0 && err != nil || ctx.Err() != nil {
		result.Page = ""
	}
	if pageErr := writePage(inv, result); pageErr != nil {
		failures, result.Page = inv.report(failures, pageErr), ""
	}
	for _, e := range entities {
		for _, warning := range e.Warnings {
			inv.out.Warn("%s: %s", e.Entity, warning)
		}
		if !e.Verdict.Sound {
			failures = inv.report(failures, fmt.Errorf("%w in %s, such as: %s; run lakearchive verify", errProblems, e.Entity, e.Verdict.Problems[0].Detail))
		}
	}
	inv.out.Result(result, func(out *output.Text) { describeReport(out, result) })
	inv.noteUsage(result.Usage)
	return failures.orNil()
}

func receipt(inv *invocation) (report.Receipt, error) {
	location, err := inv.lakeLocation()
	if azure.IsLocation(location) {
		location = azure.Redact(location)
	} else if err == nil {
		location, err = filepath.Abs(location)
	}
	return report.Receipt{Lake: location, Made: inv.now().UTC(), Version: buildVersion()}, err
}

// pagePath is empty if no page is wanted. The default name has the time in it,
// so that it replaces no earlier receipt.
func pagePath(inv *invocation, r report.Receipt) (string, error) {
	path := inv.flags.String("output")
	if path == "" && !inv.flags.Bool("json") {
		path = "lakearchive-report-" + r.Made.Format("20060102T150405") + ".html"
	}
	// Reading a lake can take long, so the usual mistakes are caught first.
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return "", usagef("--output: %s is a folder; name the file to write", path)
	}
	if slices.Contains([]string{".parquet", ".csv", ".json", ".yaml"}, strings.ToLower(filepath.Ext(path))) {
		return "", usagef("--output: the receipt is an HTML file, and must not replace data, a manifest or a config such as %s; "+
			"end its name in .html, or use --json for JSON", path)
	}
	data := filepath.Join(r.Lake, "data") + string(filepath.Separator)
	if full, err := filepath.Abs(path); err == nil && path != "" && strings.HasPrefix(full, data) {
		return "", usagef("--output: %s would lie among the lake's data files; name a file outside %s", path, data)
	}
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return "", usagef("--output: the folder %s does not exist", filepath.Dir(path))
	}
	return path, nil
}

func writePage(inv *invocation, result reportResult) error {
	if result.Page == "" {
		return nil
	}
	var failures []report.Failure
	for _, f := range result.Failures {
		failures = append(failures, report.Failure{Entity: f.Entity, Error: inv.out.Redact(f.Error)})
	}
	for _, e := range result.Entities {
		for i := range e.Runs {
			e.Runs[i].Error = inv.out.Redact(e.Runs[i].Error)
		}
	}
	var page bytes.Buffer
	if err := result.WritePage(&page, result.Entities, failures); err != nil {
		return err
	}
	if err := os.WriteFile(result.Page, page.Bytes(), 0o666); err != nil {
		return fmt.Errorf("write the report: %w; name another file with --output", err)
	}
	return nil
}

// describeReport shows one entity in full, and several in a line each.
func describeReport(out *output.Text, result reportResult) {
	var rows [][]string
	for _, e := range result.Entities {
		rule := "none"
		if e.Rule != nil {
			rule = e.Rule.String()
		}
		rows = append(rows, []string{e.Entity, output.Count(e.Live.Rows), output.Count(e.Archived.Rows), rule, verdictText(len(e.Verdict.Problems))})
	}
	if len(rows) > 0 {
		out.Table([]string{"Entity", "Live rows", "Archived rows", "Rule", "Result"}, rows)
	}
	for _, e := range result.Entities {
		for _, note := range e.Verdict.Notes {
			out.Line("Note on %s: %s.", e.Entity, note)
		}
	}
	if len(rows) == 1 {
		report.Describe(out, result.Entities[0].Breakdown)
	}
	if result.Page != "" {
		out.Gap()
		out.Line("Wrote %s.", result.Page)
	}
}
