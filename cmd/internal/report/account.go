package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/cmd/internal/output"
	"github.com/lakearchive/lakearchive/lake/entity"
)

// DescribeLoss words an accepted loss on one line.
func DescribeLoss(loss entity.Loss) string {
	var lost []string
	if rows := loss.Rows; rows.Total() > 0 {
		lost = append(lost, fmt.Sprintf("%s (%s live, %s archived)", output.Plural(rows.Total(), "row"), output.Count(rows.Live), output.Count(rows.Archive)))
	}
	if len(loss.Files) > 0 {
		lost = append(lost, fmt.Sprintf("%s, such as %s", output.Plural(loss.FileCount, "file"), loss.Files[0].Name))
	}
	return fmt.Sprintf("accepted as lost on %s%s, with the reason %q: %s",
		output.Time(loss.Time), byUser(loss.User), loss.Reason, strings.Join(append(lost, loss.Findings...), "; "))
}

func byUser(user string) string {
	if user == "" {
		return ""
	}
	return " by " + user
}

// DescribeDestruction words what a run destroyed, on one line.
func DescribeDestruction(d entity.Destruction, user string) string {
	what := fmt.Sprintf("destroyed %s and %s in removed/", output.Plural(d.Rows.Total(), "stored row"), output.Count(d.RemovedRows))
	if d.Columns != nil {
		what = fmt.Sprintf("blanked %s in %s and %s in removed/",
			strings.Join(d.Columns, ", "), output.Plural(d.Rows.Total(), "stored row"), output.Count(d.RemovedRows))
	}
	if d.DamagedFiles > 0 {
		what += ", and deleted " + output.Plural(d.DamagedFiles, "damaged file")
	}
	return fmt.Sprintf("%s (%s)%s, with the reason %q", what, d.Rule, byUser(user), d.Reason)
}

// describeDestroyed words how many stored rows the account has lost to expiries and erasures.
func describeDestroyed(a entity.Account) string {
	return fmt.Sprintf("%s expired, %s erased and %s with values blanked", output.Plural(a.Out[entity.Expired].Total(), "stored row"),
		output.Count(a.Out[entity.Erased].Total()), output.Count(a.Out[entity.Blanked].Total()))
}

// DescribeRetention words an entity's hold and retention period.
func DescribeRetention(r entity.Retention) string {
	hold, retain := "no hold", "no retention period"
	if r.Hold != "" {
		hold = fmt.Sprintf("on hold (%s)", r.Hold)
	}
	if r.Retain != "" {
		retain = "rows are retained for " + r.Retain
	}
	return hold + "; " + retain
}

// DescribeAccount shows how the account leads to the rows that were counted in the files.
func DescribeAccount(out *output.Text, a entity.Account, stored entity.Rows) {
	var rows [][]string
	for _, line := range accountLines(a, stored) {
		rows = append(rows, []string{line.Label, line.Live, line.Archived, line.Total})
	}
	out.Table([]string{"The account", "Live", "Archived", "Total"}, rows)
}

// An accountLine is one line of the table that leads from the opening rows to the stored ones.
type accountLine struct {
	Label, Live, Archived, Total string
	// Subtotal marks the lines that say what was stored at some moment.
	Subtotal bool
}

func accountLines(a entity.Account, stored entity.Rows) []accountLine {
	line := func(label string, rows entity.Rows, sign int64, subtotal bool) accountLine {
		return accountLine{label, output.Count(sign * rows.Live), output.Count(sign * rows.Archive), output.Count(sign * rows.Total()), subtotal}
	}
	opening := "Opening rows"
	if !a.Opened.IsZero() {
		opening += ", " + output.Date(a.Opened)
	}
	lines := []accountLine{line(opening, a.Before, 1, true)}
	for _, sign := range []int64{1, -1} {
		flow, prefix := a.In, "In: "
		if sign < 0 {
			flow, prefix = a.Out, "Out: "
		}
		reasons := slices.SortedFunc(maps.Keys(flow), func(a, b entity.Reason) int { return strings.Compare(string(a), string(b)) })
		for _, why := range reasons {
			lines = append(lines, line(prefix+reasonText(why, sign > 0), flow[why], sign, false))
		}
	}
	lines = append(lines, line("Closing rows", a.After, 1, true))
	if stored != a.After {
		lines = append(lines, line("Difference, which no run has booked", stored.Minus(a.After), 1, false))
	}
	return append(lines, line("Counted in the files", stored, 1, true))
}

func reasonText(why entity.Reason, in bool) string {
	// Each has the words for rows that came in, then for those that went out.
	texts, ok := map[entity.Reason][2]string{
		entity.Adopted:   {"found in files that something else wrote", "adopted"},
		entity.Inserted:  {"inserted by the source", "inserted"},
		entity.Offloaded: {"offloaded from the database", "offloaded"},
		entity.Updated:   {"new versions of changed rows", "old versions of changed rows"},
		entity.Moved:     {"moved from the other side", "moved to the other side"},
		entity.Deleted:   {"deleted", "deleted by the source"},
		entity.Duplicate: {"duplicates", "set aside as duplicates"},
		entity.Rebuilt:   {"loaded by a rebuild", "set aside by a rebuild"},
		entity.Restored:  {"brought back from removed/", "restored"},
		entity.Replaced:  {"replaced", "replaced by their producer"},
		entity.Returned:  {"returned", "returned to the database"},
		entity.Blanked:   {"rows with some values erased", "those rows as they were before"},
		entity.Lost:      {"lost", "accepted as lost"},
		entity.Withdrawn: {"commits that were undone", "commits that were undone"},
	}[why]
	switch {
	case !ok:
		return string(why)
	case in:
		return texts[0]
	}
	return texts[1]
}
