package report

import (
	"cmp"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/cmd/internal/output"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/scan"
	"github.com/lakearchive/lakearchive/manifest"
)

// A splitBlock is the totals before and after one split.
type splitBlock struct {
	Time, Run, Rule string
	Lines           []splitLine
	// Untouched says what the amounts leave out, if anything.
	Untouched string
}

type splitLine struct {
	Label, Before, Live, Archived, After string
	Agrees                               bool
}

func splitBlocks(splits []Split) []splitBlock {
	blocks := make([]splitBlock, len(splits))
	for i, s := range splits {
		b := splitBlock{Time: output.Time(s.Time), Run: s.Run, Rule: "the split was undone"}
		if s.Rule != nil {
			b.Rule = s.Rule.String()
		}
		b.Lines = []splitLine{{
			"Rows", output.Count(s.Before.Total()), output.Count(s.After.Live), output.Count(s.After.Archive),
			output.Count(s.After.Total()), s.Before.Total() == s.After.Total(),
		}}
		var rewritten int64
		if s.Rewritten != nil {
			rewritten = s.Rewritten.Rows
			for _, name := range slices.Sorted(maps.Keys(s.Rewritten.Before)) {
				b.Lines = append(b.Lines, amountLine(name, s.Rewritten))
			}
		}
		if untouched := s.After.Total() - rewritten; untouched > 0 {
			b.Untouched = output.Plural(untouched, "row") + " lay in files that stayed or moved whole, byte for byte."
			if len(b.Lines) > 1 {
				b.Untouched += " The amounts are those of the other " + output.Count(rewritten) + "."
			}
		}
		blocks[i] = b
	}
	return blocks
}

func amountLine(name string, r *entity.Rewritten) splitLine {
	var numbers [4]*big.Rat
	for i, sums := range []map[string]string{r.Before, r.Live, r.Archive} {
		numbers[i], _ = new(big.Rat).SetString(sums[name])
		numbers[i] = cmp.Or(numbers[i], new(big.Rat)) // a side that got no rows has no sums
	}
	numbers[3] = new(big.Rat).Add(numbers[1], numbers[2])
	places := 2
	for _, n := range numbers {
		needed, _ := n.FloatPrec()
		places = max(places, needed)
	}
	text := func(i int) string { return amountText(numbers[i].FloatString(places), places) }
	return splitLine{name, text(0), text(1), text(2), text(3), numbers[0].Cmp(numbers[3]) == 0}
}

// A changeLine is one change to the archive.
type changeLine struct {
	audit.Change
	Time, What string
	Cells      []changeCell
}

type changeCell struct{ Column, Old, New string }

// changeLines shows all that an update changed, and the amounts of a row that came or went.
func changeLines(changes []audit.Change, amounts []string) []changeLine {
	lines := make([]changeLine, len(changes))
	for i, c := range changes {
		start, _ := entity.StartOf(c.Run)
		what := map[entity.Reason]string{"": "set aside", entity.Inserted: "entered the archive", entity.Restored: "brought back", entity.Updated: "changed"}[c.Kind]
		lines[i] = changeLine{Change: c, Time: output.Time(start), What: cmp.Or(what, string(c.Kind))}
		for _, v := range c.Values {
			cell := changeCell{v.Column, *cmp.Or(v.Old, new(string)), *cmp.Or(v.New, new(string))}
			isAmount := slices.ContainsFunc(amounts, func(name string) bool { return manifest.SameField(name, v.Column) })
			if isAmount {
				cell.Old, cell.New = shortAmount(cell.Old), shortAmount(cell.New)
			}
			isBookkeeping := scan.SystemName([]string{v.Column}, manifest.Timestamp) != "" || scan.SystemName([]string{v.Column}, manifest.DeliveredAt) != ""
			if c.Kind == entity.Updated && !isBookkeeping || isAmount && strings.Trim(cell.Old+cell.New, "0.") != "" {
				lines[i].Cells = append(lines[i].Cells, cell)
			}
		}
	}
	return lines
}

// shortAmount drops the zeros after the second decimal place.
func shortAmount(text string) string {
	_, fraction, _ := strings.Cut(text, ".")
	return amountText(text, max(min(2, len(fraction)), len(strings.TrimRight(fraction, "0"))))
}

// An eventLine is an expiry, erasure, pruning or accepted loss.
type eventLine struct {
	Time, Run, What, User, Reason, Rule, Rows string
	Sums                                      []string
}

func eventLines(e Entity) []eventLine {
	var lines []eventLine
	for _, d := range e.Destructions {
		line := eventLine{Time: output.Time(d.Time), Run: d.Run, User: d.User, Reason: d.Reason, Rule: d.Rule, Rows: output.Count(d.Rows.Total())}
		line.What = cmp.Or(map[string]string{"expire": "expired", "erase": "erased"}[d.Command], "pruned")
		if d.Columns != nil {
			line.What, line.Rule = "blanked", strings.Join(d.Columns, ", ")+" where "+d.Rule
		}
		if d.RemovedRows > 0 {
			line.Rule += "; " + output.Plural(d.RemovedRows, "row") + " in removed/"
		}
		for _, name := range slices.Sorted(maps.Keys(d.Sums)) {
			if strings.Trim(d.Sums[name], "0.") != "" {
				line.Sums = append(line.Sums, name+" "+shortAmount(d.Sums[name]))
			}
		}
		lines = append(lines, line)
	}
	for _, loss := range e.Account.Losses {
		found := slices.Clone(loss.Findings)
		for _, f := range loss.Files {
			found = append(found, f.Name)
		}
		lines = append(lines, eventLine{
			Time: output.Time(loss.Time), Run: loss.Run, What: "lost", User: loss.User, Reason: loss.Reason,
			Rule: strings.Join(found, "; "), Rows: output.Count(loss.Rows.Total()),
		})
	}
	slices.SortStableFunc(lines, func(a, b eventLine) int { return strings.Compare(a.Run, b.Run) })
	return lines
}
