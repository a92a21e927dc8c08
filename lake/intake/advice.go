package intake

import (
	"fmt"
	"path"
	"slices"

	"github.com/lakearchive/lakearchive/lake/entity"
)

func (j judge) choiceError(cause string, unsettled, all []*group) error {
	l, others := j.snapshot.Layout, ""
	if len(unsettled) > 1 {
		others = fmt.Sprintf("; %d more partitions have such files", len(unsettled)-1)
	}
	var partitions, rows int64
	var fresh []*group
	for _, g := range all {
		if len(g.stored) == 0 {
			fresh = append(fresh, g)
		} else if !g.isOnlyRepeated() {
			partitions, rows = partitions+1, rows+rowsOf(g.stored)
		}
	}
	// Where nothing is stored, every choice has the same effect.
	caution := j.otherNewFiles(newNamesIn(slices.Concat(unsettled, fresh)...))
	where := path.Join(l.Root(), string(unsettled[0].partition))
	if partitions > 1 {
		where = fmt.Sprintf("the %d partitions that they change", partitions)
	}
	var rename, takeAway, byName, liveOnly string
	allWhole := true
	for _, g := range unsettled {
		for _, f := range g.new {
			_, named := j.earlier(f)
			if (named || j.Respells(f.File)) && !f.leaves && j.inLiveFolder(f) && g.hasBothSides() {
				liveOnly = fmt.Sprintf("if the new files hold all live rows of %s and no archived ones, take the other files out of that folder, "+
					"and run split with --rewritten %s; ", path.Dir(f.Name), ReplaceLive)
			}
			switch {
			case f.leaves:
			case named:
				allWhole = allWhole && j.original(f) != nil
				byName = fmt.Sprintf("if each only takes the place of the earlier file of its name, run %s with --rewritten %s; ", j.command(), ReplaceFiles)
				if f.repeatsStoredRows() {
					rename = "give them new names and "
				}
			case takeAway == "" && f.Rows > 0 && f.sharedAtFirst == f.Rows:
				takeAway = fmt.Sprintf("if %s is only a second copy of stored rows, take it away; ", f.Name)
			}
		}
	}
	switch {
	case !allWhole && j.answers.Rewritten == ReplaceFiles:
		byName = fmt.Sprintf("to go on, have the job write the whole partition and use %s, once, or for as long as the cutoff divides the file; ", Replace)
	case !allWhole || j.answers.Rewritten == ReplaceFiles:
		byName = ""
	}
	return fmt.Errorf("%s%s; %s%s%s"+
		"if the new files hold all rows of %s, run %s with --rewritten %s, which sets the %d rows stored there aside in %s; "+
		"if their producer only adds new rows, %srun %s with --rewritten %s, which is remembered; otherwise have the producer write either of those%s",
		cause, others, takeAway, byName, liveOnly, where, j.command(), Replace, rows, l.Removed(""), rename, j.command(), Add, caution)
}

// otherNewFiles ends a stop that advises a [Choice] for the files named doubtful, since the choice holds for all new files.
func (p *Plan) otherNewFiles(doubtful map[string]bool) string {
	others := slices.DeleteFunc(slices.Clone(p.snapshot.Files), func(f entity.File) bool { return !p.isNew(f) || doubtful[f.Name] })
	if len(others) == 0 {
		return ""
	}
	return fmt.Sprintf("; --rewritten also holds for the other new files (%d, such as %s), and could double or set aside the rows of their partitions, "+
		"so if it is not true of those, first run %s without it and with the doubtful files moved out of the dataset, and then put them back",
		len(others), others[0].Name, p.command())
}

func newNamesIn(groups ...*group) map[string]bool {
	names := map[string]bool{}
	for _, g := range groups {
		for _, f := range g.new {
			names[f.Name] = true
		}
	}
	return names
}
