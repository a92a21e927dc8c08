package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lakearchive/lakearchive/cmd/internal/output"
	"github.com/lakearchive/lakearchive/cmd/internal/pipeline"
	"github.com/lakearchive/lakearchive/consolidate"
	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/manifest"
	"github.com/lakearchive/lakearchive/retain"
)

func statusCommand() command {
	return command{
		name:    "status",
		summary: "show each entity's rows, rule, waiting deltas and last run",
		about: `It reads no rows and changes nothing, so it is quick and safe during a run.
With --check it exits with 4 if a person is needed: after a failed run, an
unfinished commit or a loss of rows.`,
		example: `lakearchive status --lake ./lake
lakearchive status --check --max-age 2h`,
		flags: lakeFlags(entityFlag(), pathFlag(),
			switchFlag("check", "exit with 4 if something needs a person"),
			textFlag("max-age", "with --check: also if a delta has waited, or no export has come, for this `TIME`")),
		run: runStatus,
	}
}

type statusResult struct {
	lakeResult[pipeline.Status]
	// Alerts is set by --check.
	Alerts []pipeline.Alert `json:"alerts,omitzero"`
}

func runStatus(ctx context.Context, inv *invocation) error {
	var maxAge calendar.Duration
	if err := inv.parseFlag("max-age", &maxAge); err != nil {
		return err
	}
	check := inv.flags.Bool("check")
	if inv.flags.IsSet("max-age") && (!check || maxAge <= 0) {
		return usagef("--max-age goes with --check, and takes a time above zero, as in --check --max-age 2h")
	}
	lk, err := inv.selectEntities(ctx)
	if err != nil {
		return err
	}
	strays, err := lk.MatchConfig(ctx)
	if err != nil {
		return err
	}
	statuses, err := pipeline.Statuses(ctx, lk)
	if maxAge > 0 {
		since := inv.now().Add(-time.Duration(maxAge))
		if err := pipeline.RecallExports(ctx, lk.Store, statuses, since); err != nil {
			return err
		}
		if err := pipeline.FindStalledSynapse(ctx, lk.Store, statuses, since); err != nil {
			return err
		}
	}
	if check {
		if err := pipeline.FindEmptied(ctx, lk.Store, statuses); err != nil {
			return err
		}
		if err := pipeline.CheckTables(ctx, lk.Store, statuses); err != nil {
			return err
		}
	}
	var live, archived, deltas int64
	for _, s := range statuses {
		live, archived, deltas = live+s.Live.Rows, archived+s.Archive.Rows, deltas+int64(s.Unread)
	}
	inv.out.Variable("liveRows", live)
	inv.out.Variable("archivedRows", archived)
	inv.out.Variable("waitingDeltas", deltas)

	result := statusResult{lakeResult: newLakeResult(inv, lk.Store, statuses, err)}
	if check {
		result.Alerts = pipeline.Alerts(statuses, inv.now(), time.Duration(maxAge))
	}
	for _, stray := range strays {
		if check {
			// It fails every run, and there is no entity whose state could say so.
			result.Alerts = append(result.Alerts, pipeline.Alert{Kind: "unknown_entity", Detail: stray.Error()})
		} else {
			inv.out.Warn("%v", stray)
		}
	}
	inv.out.Result(result, func(out *output.Text) {
		if len(statuses) > 0 || err == nil {
			describeStatuses(out, statuses, inv.now())
		}
		if check && len(result.Alerts) == 0 && err == nil {
			out.Gap()
			out.Line("Nothing needs attention.")
		}
	})
	inv.noteUsage(result.Usage)
	failures := inv.report(nil, err)
	for _, alert := range result.Alerts {
		failures = inv.report(failures, alertError(alert))
	}
	return failures.orNil()
}

// alertError gives exit code 4, as a problem that verify finds does.
type alertError pipeline.Alert

func (e alertError) Error() string {
	if strings.HasPrefix(e.Detail, e.Entity) {
		return e.Detail
	}
	return e.Entity + ": " + e.Detail
}

func (alertError) Unwrap() error { return errProblems }

func describeStatuses(out *output.Text, statuses []pipeline.Status, now time.Time) {
	var rows [][]string
	for _, s := range statuses {
		archived, archiveSize, success, listed := "-", "-", "-", "no"
		if s.Split {
			archived, archiveSize = output.Count(s.Archive.Rows), output.Bytes(s.Archive.Bytes)
		}
		if s.LastSuccess != nil {
			success = ago(s.LastSuccess.Time, now)
		}
		if s.SynapseListed {
			listed = "yes"
		}
		rows = append(rows, []string{
			s.Entity, output.Count(s.Live.Rows), output.Bytes(s.Live.Bytes), archived, archiveSize,
			output.Count(s.Unread), success, listed,
		})
	}
	// We can see the list that Synapse goes by, but not whether its pipeline runs.
	header := []string{"Entity", "Live rows", "Size", "Archived rows", "Size", "New deltas", "Last success", "Listed for Synapse"}
	if !slices.ContainsFunc(statuses, func(s pipeline.Status) bool { return s.SynapseListed || s.Location != manifest.Unlisted }) {
		header = header[:len(header)-1]
		for i := range rows {
			rows[i] = rows[i][:len(header)]
		}
	}
	out.Table(header, rows)

	for _, s := range statuses {
		if details := statusDetails(s, now); len(details) > 0 {
			out.Gap()
			out.Line("%s", s.Entity)
			out.Table(nil, details)
		}
	}
}

// statusDetails returns what there is to say of an entity beyond its figures.
func statusDetails(s pipeline.Status, now time.Time) [][]string {
	var details [][]string
	add := func(label, format string, args ...any) {
		details = append(details, []string{"", label, fmt.Sprintf(format, args...)})
	}
	if s.Path != "" {
		add("path", "%s", s.Path)
	}
	if s.Keys != nil {
		add("partitions", "by %s", strings.Join(s.Keys, ", "))
	}
	for _, key := range slices.Sorted(maps.Keys(s.Lookalikes)) {
		add("lookalikes", "%s=%s", key, s.Lookalikes[key])
	}
	if s.NewFiles > 0 {
		add("new", "%s outside data/ and archive/, counted as live until the next split", output.Plural(s.NewFiles, "file"))
	}
	if s.Rule != nil {
		add("rule", "%s", s.Rule)
		add("live", "%s", describeDates(s.Live))
		add("archive", "%s", describeDates(s.Archive))
	} else if s.Split {
		add("rule", "none yet, so new rows stay live; lakearchive split gives it one")
	}
	if s.Split && s.Storage.Tier != lake.DefaultTier {
		add("tier", "%s for archived files, where the storage has tiers", s.Storage.Tier)
	}
	if s.Split && s.Storage.Compression == entity.Zstd {
		add("compression", "zstd for archived files, as they are written")
	}
	if s.DeleteWindow != (consolidate.Window{}) {
		add("window", "a deleted row that is older than %s by %s stays", s.DeleteWindow, s.WindowColumn)
	}
	if s.Hold != "" {
		add("hold", "%s; no row is destroyed until the config says hold: off", s.Hold)
	}
	if s.Due != nil {
		add("retain", "%s; %s", s.Due.Retain, describeDue(*s.Due))
	}
	if s.Unread > 0 {
		add("deltas", "the oldest new one was written %s", ago(s.OldestUnread, now))
	}
	if s.OlderRows != "" {
		add("older rows", "%s", s.OlderRows)
	}
	if f := s.LastFailure; s.Failing {
		add("failed", "%s, %s: %s", f.Command, ago(f.Time, now), f.Error)
	} else if f != nil {
		add("last error", "%s, %s, before the last success: %s", f.Command, ago(f.Time, now), f.Error)
	}
	if s.Holder != nil {
		add("locked", "by %s on %s, since %s", s.Holder.Command, s.Holder.Host, output.Time(s.Holder.Start))
	} else if s.Locked {
		add("locked", "by a run that is starting or ending")
	}
	if s.Source.Table != "" {
		add("source", "offloaded from the table %s", s.Source.Table)
	}
	if s.Source.InTransfer {
		add("transfer", "%s", s.Source.TransferNotice())
	}
	if s.Unfinished != "" && !s.Locked {
		add("unfinished", "commit %s; readers may see rows twice until the next run finishes it", s.Unfinished)
	}
	if t := s.Table; t != nil && t.Behind != "" {
		add("table", "readers of %s see old rows: %s", t.Folder, t.Behind)
	}
	if s.Split && s.SynapseListed && s.KeepSynapse {
		add("Synapse", "kept on by --keep-synapse; its pipeline must touch only %s", s.Snapshot.Layout.Folder(entity.Live))
	} else if s.AtRiskFromSynapse() {
		add("danger", "if the Synapse consolidation still runs, it will delete the archive; turn its trigger off, then run lakearchive split again")
	}
	if s.MisleadsReaders() {
		add("manifest", "sends readers to the unsplit folder, where they find nothing; run lakearchive split again")
	}
	for _, problem := range s.Problems {
		add("problem", "%s", problem)
	}
	return details
}

func describeDue(due retain.Due) string {
	rows := output.Plural(due.AtMost, "archived row")
	switch {
	case due.AtMost == 0:
		return "no archived row is due to expire"
	case due.AtLeast == 0:
		rows = "up to " + rows
	case due.AtLeast < due.AtMost:
		rows = output.Count(due.AtLeast) + " to " + rows
	}
	return fmt.Sprintf("due to expire: %s from before %s, which lakearchive expire shows", rows, due.Before)
}

func ago(then, now time.Time) string {
	if now.Sub(then) < time.Minute {
		return "just now"
	}
	return output.Duration(now.Sub(then)) + " ago"
}

func describeDates(side entity.SideStatus) string {
	files := "in " + output.Plural(side.Files, "file")
	switch dates := side.Dates; {
	case side.Rows == 0:
		return "empty"
	case !dates.Known:
		return files + ", some of which do not state their dates"
	case dates.First == "":
		return "only blank dates, " + files
	default:
		return fmt.Sprintf("%s to %s, %s", dates.First, dates.Last, files)
	}
}
