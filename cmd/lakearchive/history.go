package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/cmd/internal/output"
	"github.com/lakearchive/lakearchive/cmd/internal/pipeline"
	"github.com/lakearchive/lakearchive/cmd/internal/report"
	"github.com/lakearchive/lakearchive/lake/entity"
)

// usualHistory bounds the requests: every attempt is a file of its own.
const usualHistory = 20

func historyCommand() command {
	return command{
		name:    "history",
		summary: "list the attempts to change each entity, and how they ended",
		about:   "A run that had nothing to do leaves no record.",
		example: "lakearchive history --lake ./lake --entity GLEntry --last all",
		flags: lakeFlags(entityFlag(),
			textFlag("last", fmt.Sprintf("show the last `N` attempts of each entity, or all (default: %d)", usualHistory))),
		run: runHistory,
	}
}

type entityHistory struct {
	Entity string       `json:"entity"`
	Runs   []historyRun `json:"runs"`
	// Losses holds every accepted loss, however old.
	Losses []entity.Loss `json:"losses,omitempty"`
	// More says that earlier runs were left out.
	More bool `json:"more,omitempty"`
	// MissingCommits counts the commits of the account that history has no record of.
	// It is known only if no runs were left out.
	MissingCommits int64 `json:"missing_commits,omitempty"`
}

type historyRun struct {
	entity.Record
	Seconds float64 `json:"duration_seconds"`
}

func runHistory(ctx context.Context, inv *invocation) error {
	limit, err := historyLimit(inv.flags.String("last"))
	if err != nil {
		return err
	}
	lk, err := inv.selectEntities(ctx)
	if err != nil {
		return err
	}
	histories, err := pipeline.Each(ctx, lk, func(ctx context.Context, name string) (entityHistory, error) {
		s, err := entity.LoadChecked(ctx, lk.Store, name)
		if err != nil {
			return entityHistory{}, err
		}
		history := entityHistory{Entity: name, Runs: []historyRun{}, Losses: s.State.Account.Losses}
		// One more than asked for shows whether there are more.
		records, err := s.History(ctx, lk.Store, limit+min(limit, 1))
		history.More = limit > 0 && len(records) > limit
		if history.More {
			records = records[1:]
		} else {
			history.MissingCommits = audit.MissingCommits(s.State, records)
		}
		for _, record := range records {
			history.Runs = append(history.Runs, historyRun{record, record.Duration().Seconds()})
		}
		return history, err
	})
	return printEntities(inv, lk.Store, histories, err, describeHistories)
}

// historyLimit returns 0 for no limit.
func historyLimit(text string) (int, error) {
	if text == "" {
		return usualHistory, nil
	}
	if strings.EqualFold(text, "all") {
		return 0, nil
	}
	limit, err := strconv.ParseInt(text, 10, 31)
	if err != nil || limit < 1 {
		return 0, usagef("--last: %q is neither a number of attempts nor all", text)
	}
	return int(limit), nil
}

func describeHistories(out *output.Text, histories []entityHistory) {
	histories = slices.DeleteFunc(slices.Clone(histories), func(h entityHistory) bool { return len(h.Runs)+len(h.Losses) == 0 && h.MissingCommits == 0 })
	if len(histories) == 0 {
		out.Line("No runs are recorded.")
	}
	for _, history := range histories {
		var records []entity.Record
		for _, run := range history.Runs {
			records = append(records, run.Record)
		}
		var rows [][]string
		for _, l := range report.RunLines(records) {
			rows = append(rows, []string{l.Start, l.Took, l.Command, l.Status, l.LiveRows, l.ArchivedRows, l.Run, l.Details})
		}
		out.Gap()
		out.Line("%s", history.Entity)
		out.Table([]string{"Start", "Took", "Command", "Status", "Live rows", "Archived rows", "Run", "Details"}, rows)
		for _, loss := range history.Losses {
			if !slices.ContainsFunc(records, func(r entity.Record) bool { return r.Run == loss.Run }) {
				out.Line("Run %s: %s", loss.Run, report.DescribeLoss(loss))
			}
		}
		if history.MissingCommits > 0 {
			out.Line("History lacks the records of %s; the account still covers them.", output.Plural(history.MissingCommits, "commit"))
		}
		if history.More {
			out.Line("Earlier attempts are left out; --last all shows them.")
		}
	}
}
