package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lakearchive/lakearchive/cmd/internal/output"
	"github.com/lakearchive/lakearchive/warehouse"
	"github.com/lakearchive/lakearchive/warehouse/offload"
)

// sampleColumns is as many as fit a terminal; --json has them all.
const sampleColumns = 6

func describeSQLResults(out *output.Text, results []warehouse.Result) {
	if len(results) == 0 {
		out.Line("No SQL rule is active.")
	}
	for _, result := range results {
		out.Gap()
		out.Line("%s: %s", ruleHeading(result.Rule, result.Mode, result.Table, result.Cutoff), sqlOutcome(result))
		if result.Estimate != nil {
			describeDueRows(out, result.Estimate)
		} else {
			describeChanges(out, result)
		}
		if !result.View.IsZero() {
			out.Line("  %s shows live and archived rows together.", result.View)
		}
		describeDeadSpace(out, result.DeadSpace)
		describeSQLNotes(out, result.Notes)
		describeStatements(out, result.Statements)
	}
}

func ruleHeading(rule string, mode warehouse.Mode, table warehouse.Name, cutoff time.Time) string {
	if cutoff.IsZero() {
		return fmt.Sprintf("%s (%s %s)", rule, mode, table)
	}
	return fmt.Sprintf("%s (%s %s before %s)", rule, mode, table, output.Date(cutoff))
}

func sqlOutcome(result warehouse.Result) string {
	switch {
	case result.Waiting:
		return "waiting to be run by name"
	case result.Error != "":
		return string(result.Status)
	case result.DryRun:
		return "dry run, nothing was written"
	case result.Status == warehouse.Skipped:
		return "skipped, nothing to do"
	case result.OutOfTime:
		return "stopped at its time limit; the next run goes on"
	}
	return "succeeded in " + output.Duration(time.Duration(result.Seconds*float64(time.Second)))
}

func describeChanges(out *output.Text, result warehouse.Result) {
	for _, change := range result.Changes {
		verb := string(change.Verb)
		if result.DryRun {
			verb = "to be " + verb
		}
		out.Line("  %s of %s %s", output.Plural(change.Rows, "row"), change.Table, verb)
	}
	describeHeld(out, result.Held)
	if len(result.Changes) > 0 && len(result.Archives) > 0 {
		names := make([]string, len(result.Archives))
		for i, name := range result.Archives {
			names[i] = name.String()
		}
		out.Line("  Archive: %s", strings.Join(names, ", "))
	}
	if len(result.Changes) > 0 && len(result.Entities) > 0 {
		out.Line("  In the lake: %s", strings.Join(result.Entities, ", "))
	}
}

func describeDeadSpace(out *output.Text, dead []warehouse.DeadSpace) {
	for _, space := range dead {
		out.Line("  About %s of %s is now dead space.", output.Bytes(space.Bytes), space.Table)
	}
	if len(dead) > 0 {
		out.Line("  To reclaim it: %s.", dead[0].Reclaim)
	}
}

func describeHeld(out *output.Text, all []warehouse.Held) {
	for _, held := range all {
		out.Line("  %s of %s held back: %s", output.Plural(held.Rows, "row"), held.Table, map[warehouse.Reason]string{
			warehouse.HeldYoung:      "younger than downstream_retention",
			warehouse.HeldLive:       "not marked long enough ago",
			warehouse.HeldReferenced: "still referenced through " + held.Constraint,
			warehouse.HeldWithParent: "the parent stays",
			warehouse.HeldLargeGroup: "shared children join more than " + output.Count(warehouse.MaxGroupRows) + " of them; a larger batch_size lets so many leave in one transaction",
			warehouse.HeldNotDue:     "marked, but no longer due",
			warehouse.HeldChanged:    "kept changing during the run; the next run tries again",
			warehouse.HeldDeleted:    "deleted from the table, with no purge on record",
		}[held.Reason])
	}
}

func describeSQLNotes(out *output.Text, notes []string) {
	for _, note := range notes {
		out.Line("  Note: %s", note)
	}
}

func describeDueRows(out *output.Text, estimate *warehouse.Estimate) {
	for i, due := range estimate.Tables {
		// Rows of the rule's table that are too young are not always counted as due.
		isHeld := func(held warehouse.Held) bool { return held.Table == due.Table && held.Reason != warehouse.HeldYoung }
		including := ""
		if due.Rows > 0 && slices.ContainsFunc(estimate.Held, isHeld) {
			including = ", including those held back"
		}
		out.Line("  %s of %s due%s", output.Plural(due.Rows, "row"), due.Table, including)
		if i > 0 {
			continue
		}
		for _, partition := range estimate.Partitions {
			out.Line("    all of partition %s", partition)
		}
		for _, period := range estimate.Periods {
			place := period.Table.String()
			if estimate.Mode == warehouse.ModeOffload {
				place = offload.PeriodKey + "=" + period.Period.String()
			}
			out.Line("    %s for %s", output.Plural(period.Rows, "row"), place)
		}
	}
	if estimate.Purgeable > 0 {
		out.Line("  %s of %s marked long enough ago to be purged", output.Plural(estimate.Purgeable, "row"), estimate.Tables[0].Table)
	}
	describeHeld(out, estimate.Held)
}

func describeEstimates(out *output.Text, estimates []*warehouse.Estimate) {
	if len(estimates) == 0 {
		out.Line("There are no SQL rules.")
	}
	for _, estimate := range estimates {
		out.Gap()
		out.Line("%s", ruleHeading(estimate.Rule, estimate.Mode, estimate.Tables[0].Table, estimate.Cutoff))
		describeDueRows(out, estimate)
		describeSQLNotes(out, estimate.Notes)
		samples := estimate.Samples
		width := min(sampleColumns, len(samples.Columns))
		var rows [][]string
		for i, row := range slices.Concat(samples.Due, samples.Kept) {
			side := "due"
			if i >= len(samples.Due) {
				side = "stays"
			}
			rows = append(rows, append([]string{side}, row[:width]...))
		}
		if len(rows) > 0 {
			out.Gap()
			out.Table(append([]string{"Sample"}, samples.Columns[:width]...), rows)
		}
	}
}

// describeStatements prints SQL with its values in comments.
func describeStatements(out *output.Text, statements []warehouse.Statement) {
	database := ""
	for _, statement := range statements {
		if statement.Database != database {
			database = statement.Database
			out.Gap()
			out.Line("-- In the %s:", database)
		}
		out.Line("%s;", statement.SQL)
		values := make([]string, len(statement.Values))
		for i, value := range statement.Values {
			values[i] = fmt.Sprintf("%d: %q", i+1, value)
		}
		if len(values) > 0 {
			out.Line("-- with %s", strings.Join(values, ", "))
		}
	}
}

// wholeSeconds formats a length of time from the history, which keeps its times to the second.
func wholeSeconds(d time.Duration) string {
	switch {
	case d < time.Second:
		return "<1s"
	case d < time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	}
	return output.Duration(d)
}

func describeAttempts(out *output.Text, attempts []warehouse.Attempt) {
	if len(attempts) == 0 {
		out.Line("No attempts are recorded.")
		return
	}
	var rows [][]string
	for _, a := range attempts {
		took, action := "-", string(a.Action)
		if !a.Finished.IsZero() {
			took = wholeSeconds(a.Finished.Sub(a.Started))
		}
		if a.Scheduled {
			action += " (scheduled)"
		}
		rows = append(rows, []string{
			strconv.FormatInt(a.ID, 10), output.Time(a.Started), took, a.Rule, action, output.Date(a.Cutoff), string(a.Status),
			output.Count(a.Rows.Retired), output.Count(a.Rows.Purged), output.Count(a.Rows.Restored), output.Count(a.Rows.Held), a.Error + a.Reason,
		})
	}
	out.Table([]string{"Attempt", "Start", "Took", "Rule", "Action", "Cutoff", "Status", "Retired", "Purged", "Restored", "Held", "Message"}, rows)
}
