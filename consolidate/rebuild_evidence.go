package consolidate

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/rule"
)

// resetEvidence judges which companies the deltas show to have been reset.
//
// The exporter sends rows in order of timestamp, so ordinary deltas only ever go
// forward. One that goes back is part of a reset. What is remembered of each delta
// tells such a reset from one that a rebuild has followed already.
type resetEvidence struct {
	memory memory
	stored map[string]storedShare
	survey companySurvey
	opts   Options
	listed []lake.Entry
	// keyChanged says that stored rows cannot be matched with the deltas' at all.
	keyChanged bool
	// hasCompanies says that the entity has the column $Company.
	hasCompanies bool
	// hasPrimaryKey says that sentAgain knows a row under a new systemId.
	hasPrimaryKey bool
	// renames holds those that the deltas prove.
	renames []rename
	// isRenamed reports whether the stored rows under a name are no measure of its reset.
	isRenamed      func(company string) bool
	sentAgain      func(company string) (sentAgain, error)
	rekeyed        func(company string, low, high int64) (int64, error)
	oldestUnpurged func(among rowSet) (int64, error)
	lastChange     func(lake.Entry) (time.Time, error)
}

// deltaOfCompany is a delta that holds rows of one company.
type deltaOfCompany struct {
	lake.Entry
	companyInDelta
	// merged says that an earlier run has read it.
	merged bool
}

// choose returns the companies to rebuild, by key. It passes over the old names of renames.
func (ev resetEvidence) choose(in *incoming, renames []rename) (map[string]rebuiltCompany, error) {
	merged := map[string]bool{}
	for _, e := range ev.listed {
		record, _ := ev.memory.of(e)
		merged[e.Name] = record.Rows > 0
	}
	for key, share := range ev.stored {
		if known := ev.memory.Companies[key]; known.Newest == 0 {
			known.Newest = share.newest
			ev.memory.Companies[key] = known
		}
	}
	earlier := maps.Clone(ev.memory.Companies)
	ev.memory.learn(in)
	if err := ev.checkIsNoDrop(merged); err != nil {
		return nil, err
	}

	candidates := map[string]string{}
	for _, c := range in.companies.list {
		if _, after := ev.deltasOf(c.key, merged); len(after) > 0 && (ev.opts.Company == "" || c.key == rule.CompanyKey(ev.opts.Company)) {
			candidates[c.key] = c.name
		}
	}
	for _, r := range renames {
		delete(candidates, r.old.key)
	}
	if len(candidates) == 0 {
		return ev.chooseWithoutRows()
	}
	if err := ev.checkNoCompanyIsLeftOut(merged, renames); err != nil {
		return nil, err
	}
	chosen := map[string]rebuiltCompany{}
	var (
		partial          []string
		undated, touched error
	)
	for _, key := range slices.Sorted(maps.Keys(candidates)) {
		before, after := ev.deltasOf(key, merged)
		showsReset := anyShowsReset(after)
		if !showsReset && ev.isRepeat(key) {
			if err := ev.checkIsNoReset(key, after); err != nil {
				return nil, err
			}
			continue
		}
		if !showsReset && ev.opts.Company == "" && !ev.isRenamed(key) && ev.repeatsAny() && !ev.memory.wasRebuilt(key) {
			if newRows := unmergedRows(after); 2*newRows >= ev.stored[key].rows && ev.stored[key].rows > 0 {
				return nil, fmt.Errorf("the deltas hold only new rows of company %q, which do not show whether it was reset; "+
					"if the table has been reset since the last rebuild, say when with --since TIME; if that rebuild left this company out, name it with --company; "+
					"otherwise run consolidate without --rebuild", candidates[key])
			}
			continue
		}
		if err := ev.checkWhole(key, before, after); err != nil {
			return nil, err
		}
		chosen[key] = rebuiltCompany{name: candidates[key]}
		if ev.isRenamed(key) {
			continue
		}
		touched = cmp.Or(touched, ev.checkFollowReset(key, after, merged, earlier[key].Newest))
		stored := ev.stored[key]
		if stored.rows == 0 || ev.keyChanged {
			continue // no stored row could show a reset
		}
		again, err := ev.sentAgain(key)
		if err != nil {
			return nil, err
		}
		chosen[key] = rebuiltCompany{name: candidates[key], doubles: again.doubles}
		mixed := ev.checkIsOneDatabase(stored, after, again)
		// Where stored rows share their primary keys too, a field of it may be missing, and --since settles the doubt.
		if mixed != nil && ev.hasPrimaryKey && again.storedRepeats*rowsPerDouble < stored.rows {
			return nil, mixed
		}
		undated = cmp.Or(undated, mixed)
		if ev.provesReset(stored, after, again) {
			continue
		}
		if len(candidates) > 1 && (again.rows == 0 || again.lacking > 0) {
			// Ordinary changes keep their systemIds, so only an export of the whole company brings a migration.
			rekeyed, err := ev.rekeyed(key, stored.oldest, stored.newest)
			if err != nil {
				return nil, err
			}
			if !isMigration(rekeyed, spanOf(after).Rows, stored.rows) {
				partial = append(partial, candidates[key])
			}
		}
		undated = cmp.Or(undated, checkIsOneExport(stored, after, again))
	}
	if len(chosen) > 1 && len(partial) > 0 {
		return nil, fmt.Errorf("the deltas hold several companies, but show no reset of %q, which a rebuild would leave with just its new rows; "+
			"rebuild one company at a time, with --company", partial[0])
	}
	// Where the timestamps do not show which deltas follow a reset, the user must say it.
	if undated != nil && ev.opts.Since.IsZero() {
		return nil, undated
	}
	return chosen, touched
}

// checkIsNoDrop refuses --company with --allow-shrink where that may mean either of two
// things: to drop the company, as after a rename, or to rebuild it from its deltas.
func (ev resetEvidence) checkIsNoDrop(merged map[string]bool) error {
	if ev.opts.Company == "" || !ev.opts.AllowShrink || !ev.opts.Since.IsZero() || len(ev.memory.Companies) < 2 {
		return nil
	}
	key := rule.CompanyKey(ev.opts.Company)
	known := ev.memory.Companies[key]
	_, deltas := ev.deltasOf(key, merged)
	if len(deltas) == 0 {
		if !known.Shrunk || !ev.isRepeat(key) || !ev.memory.hasCompanyNewerThan(known.Rebuilt) {
			return nil
		}
		return fmt.Errorf("the same flags have rebuilt the company before, and another company has appeared since; "+
			"to drop it now, add --since %s", exactTime(known.Rebuilt.Add(time.Nanosecond)))
	}
	last := deltas[len(deltas)-1]
	mayRebuild := 2*unmergedRows(deltas) >= ev.stored[key].rows
	if ev.isRepeat(key) {
		mayRebuild = known.Shrunk // only the same flags repeat a rebuild
	}
	if (mayRebuild || anyShowsReset(deltas)) && !ev.memory.hasCompanyNewerThan(last.Modified) {
		return nil
	}
	dropFrom := slices.MaxFunc([]time.Time{last.Modified, known.Rebuilt}, time.Time.Compare).Add(time.Nanosecond)
	return fmt.Errorf("%s still holds rows of the company; to drop the company, add --since %s; "+
		"to rebuild it from its deltas, say with --since TIME when it was reset", last.Name, exactTime(dropFrom))
}

func anyShowsReset(deltas []deltaOfCompany) bool {
	return slices.ContainsFunc(deltas, func(d deltaOfCompany) bool { return d.Kind.showsReset() })
}

// provesReset reports whether the deltas look like an export of the whole company,
// which begins with its oldest rows and holds most of them. After a restore, ordinary
// changes have low timestamps too. An export that is small is judged later, by its size.
func (ev resetEvidence) provesReset(stored storedShare, after []deltaOfCompany, again sentAgain) bool {
	sent, replaced := spanOf(after), stored.rows-stored.old
	holdsMost := 2*again.lacking <= replaced
	goesBack := sent.Low <= stored.oldest+(stored.newest-stored.oldest)/2
	// Where runs have merged a move, the oldest timestamps are the old database's.
	followsMove := again.storedTwice*rowsPerDouble > stored.rows && holdsMost
	return anyShowsReset(after) && (followsMove || goesBack && (holdsMost || 2*sent.Rows < replaced))
}

// checkIsOneExport is for deltas that prove no reset, as when an upgrade has raised all
// timestamps. They pass for a reset only as one file that holds every stored row again.
func checkIsOneExport(stored storedShare, after []deltaOfCompany, again sentAgain) error {
	if len(after) == 1 && again.rows > 0 && again.lacking == 0 {
		return nil
	}
	return fmt.Errorf("no delta shows a reset%s by sending its rows again from the oldest on, so some or all may be ordinary changes; "+
		"they were written from %s to %s, and hold %d of its %d stored rows again; "+
		"if the table was reset, say when with --since TIME, and otherwise run consolidate without --rebuild",
		ofCompany(stored.name), exactTime(after[0].Modified), exactTime(after[len(after)-1].Modified), again.rows, stored.rows)
}

// checkIsOneDatabase refuses deltas that hold an earlier reset, and then another with
// new systemIds. A rebuild would load both. Without a primary key, only their number can show it.
func (ev resetEvidence) checkIsOneDatabase(stored storedShare, after []deltaOfCompany, again sentAgain) error {
	isMixed, sign := 2*again.doubledKeys > again.keys, "most primary keys%s under more than one systemId"
	if !ev.hasPrimaryKey {
		isMixed, sign = again.rows > 0 && 2*(again.keys-again.rows) > again.rows, "many new rows%s beside the stored ones"
	}
	if len(after) == 1 || !isMixed {
		return nil
	}
	return fmt.Errorf("the deltas hold "+sign+", so they may be a mix of before and after a move; "+
		"they were written from %s to %s; say with --since TIME when the last reset was",
		ofCompany(stored.name), exactTime(after[0].Modified), exactTime(after[len(after)-1].Modified))
}

// checkIsNoReset refuses to pass deltas off as ordinary changes if they may send most of the
// rows again that the source must still have. An upgrade or a move gives every row a higher
// timestamp. Without a primary key, any new row may be a stored one under another systemId.
func (ev resetEvidence) checkIsNoReset(company string, after []deltaOfCompany) error {
	stored, sent := ev.stored[company], unmergedRows(after)
	young := stored.rows - stored.old
	if 2*sent <= young || stored.rows == 0 {
		return nil
	}
	if ev.hasPrimaryKey {
		if again, err := ev.sentAgain(company); err != nil || 2*again.newer <= young {
			return err
		}
	}
	first := after[slices.IndexFunc(after, func(d deltaOfCompany) bool { return !d.merged })]
	return fmt.Errorf("the rows%s have been rebuilt before, and the %d rows of the new deltas may be another reset; they were written from %s to %s; "+
		"if the table has been reset again, say when with --since TIME; if they are ordinary changes or the rest of the last export, run consolidate without --rebuild",
		ofCompany(stored.name), sent, exactTime(first.Modified), exactTime(after[len(after)-1].Modified))
}

// checkNoneDoubled refuses to call a rebuild done while a company holds many of its rows
// twice. Runs have then merged a move to a new database as ordinary changes.
func (ev resetEvidence) checkNoneDoubled() error {
	for _, key := range slices.Sorted(maps.Keys(ev.stored)) {
		known, stored := ev.memory.Companies[key], ev.stored[key]
		if !known.LastDeleted.After(known.Rebuilt) || ev.opts.Company != "" && key != rule.CompanyKey(ev.opts.Company) {
			continue
		}
		again, err := ev.sentAgain(key)
		if err != nil {
			return err
		}
		if again.storedTwice*rowsPerDouble > stored.rows {
			return fmt.Errorf("no delta shows a new reset, but the lake holds %d primary keys%s twice; "+
				"if runs have merged and deleted the deltas of a move to a new database, %s; otherwise run consolidate without --rebuild",
				again.storedTwice, ofCompany(stored.name), rebuildAdvice)
		}
	}
	return nil
}

// spanOf adds up the rows of deltas, of which there is at least one, and finds their
// lowest timestamp.
func spanOf(deltas []deltaOfCompany) companyInDelta {
	sum := companyInDelta{Low: deltas[0].Low}
	for _, d := range deltas {
		sum.Rows, sum.Low = sum.Rows+d.Rows, min(sum.Low, d.Low)
	}
	return sum
}

func unmergedRows(deltas []deltaOfCompany) (rows int64) {
	for _, d := range deltas {
		if !d.merged {
			rows += d.Rows
		}
	}
	return rows
}

// isRepeat reports whether the company has been rebuilt, and neither the user nor a
// delta that has been deleted tells of a later reset.
func (ev resetEvidence) isRepeat(company string) bool {
	known := ev.memory.Companies[company]
	return !ev.keyChanged && ev.memory.wasRebuilt(company) && !ev.opts.Since.After(known.Rebuilt) && !known.Gone.Written.After(known.Rebuilt)
}

// repeatsAny reports whether the command may be the repeat of any company's rebuild. A drop has loaded none.
func (ev resetEvidence) repeatsAny() bool {
	wasLoaded := func(company string) bool { return ev.isRepeat(company) && !ev.memory.Companies[company].Dropped }
	return ev.isRepeat("") || slices.ContainsFunc(slices.Collect(maps.Keys(ev.memory.Companies)), wasLoaded)
}

// chooseWithoutRows is choose where no delta from after the reset has a row to load.
func (ev resetEvidence) chooseWithoutRows() (map[string]rebuiltCompany, error) {
	if ev.opts.Company == "" {
		if ev.repeatsAny() {
			return nil, nil
		}
		err := fmt.Errorf("the deltas%s hold no row to rebuild from; %s", ev.fromWhen(), rebuildAdvice)
		// Rows of a reset that runs have merged and deleted show that the table is not empty.
		known := ev.memory.Companies[""]
		wasSent := known.Gone.Written.After(known.Rebuilt) && !ev.opts.Since.After(known.Gone.Written)
		switch {
		case ev.hasCompanies || ev.stored[""].rows == 0 || wasSent:
			return nil, err
		case !ev.opts.AllowShrink:
			return nil, fmt.Errorf("%w; if the table is empty now, add --allow-shrink", err)
		}
		return map[string]rebuiltCompany{"": {}}, nil
	}
	key := rule.CompanyKey(ev.opts.Company)
	known, spellings := ev.memory.Companies[key], ev.survey.spellings(key)
	name, typed := "", strings.TrimSpace(ev.opts.Company)
	switch {
	case slices.Contains(spellings, typed):
		name = typed
	case known.Dropped:
		name = known.Name
	case len(spellings) == 1:
		name = spellings[0]
	}
	// Were the same command to drop what it has just loaded, it could not be run again.
	if ev.isRepeat(key) && (!ev.opts.AllowShrink || known.Shrunk || !slices.Contains(spellings, name)) {
		return nil, nil
	}
	renamed := slices.IndexFunc(ev.renames, func(r rename) bool { return r.old.key == key })
	switch earlier, _ := ev.deltasOf(key, nil); {
	case len(spellings) == 0:
		return nil, fmt.Errorf("neither the lake nor the deltas hold a row of company %q; check its name", typed)
	case !ev.opts.AllowShrink && renamed >= 0:
		return nil, fmt.Errorf("the rows of company %q have come again as those of %q; if it was renamed, add --allow-shrink to drop the old name", typed, ev.renames[renamed].now.name)
	case !ev.opts.AllowShrink && len(earlier) > 0:
		return nil, fmt.Errorf("the deltas%s hold no row of company %q to rebuild it from; if it was reset before %s was written, at %s, give an earlier --since; otherwise %s",
			ev.fromWhen(), typed, earlier[len(earlier)-1].Name, exactTime(earlier[len(earlier)-1].Modified), rebuildAdvice)
	case !ev.opts.AllowShrink && !ev.opts.Since.IsZero() && !known.LastDeleted.Before(ev.opts.Since):
		return nil, fmt.Errorf("runs have merged and deleted the deltas of company %q%s; to rebuild it all the same, %s", typed, ev.fromWhen(), rebuildAdvice)
	case !ev.opts.AllowShrink:
		return nil, fmt.Errorf("the deltas%s hold no row of company %q to rebuild it from; %s; "+
			"no delta shows a rename, so add --allow-shrink only if its %d rows are to leave the data with nothing in their place", ev.fromWhen(), typed, rebuildAdvice, ev.stored[key].rows)
	case !slices.Contains(spellings, name):
		return nil, fmt.Errorf("the lake spells that company as %q; give the one to drop exactly", spellings)
	}
	return map[string]rebuiltCompany{key: {name: name, dropped: true}}, nil
}

func (ev resetEvidence) fromWhen() string {
	if ev.opts.Since.IsZero() {
		return ""
	}
	return " written since " + exactTime(ev.opts.Since)
}

// deltasOf returns the deltas that have rows of a company, from before and after
// the time that the user gave.
func (ev resetEvidence) deltasOf(company string, merged map[string]bool) (before, after []deltaOfCompany) {
	for _, e := range ev.listed {
		record, _ := ev.memory.of(e)
		d := deltaOfCompany{Entry: e, companyInDelta: record.Companies[company], merged: merged[e.Name]}
		switch {
		case d.Rows == 0 || d.Kind.predatesRebuild():
		case e.Modified.Before(ev.opts.Since):
			before = append(before, d)
		default:
			after = append(after, d)
		}
	}
	return before, after
}

func exactTime(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

// recordRebuild notes in the memory that the chosen companies begin anew.
func (ev resetEvidence) recordRebuild(in *incoming, chosen map[string]rebuiltCompany, run int64, now time.Time) {
	begun := map[string]time.Time{}
	for _, d := range in.deltas {
		begun[d.Name] = d.begun()
	}
	for company, c := range chosen {
		known := companyRecord{Name: c.name, RebuiltBy: run, Rebuilt: ev.opts.Since, Dropped: c.dropped, GivenUpBy: ev.memory.Companies[company].givenUpBy()}
		known.Became = ev.memory.Companies[company].laterNames()
		known.Shrunk = ev.opts.AllowShrink && ev.opts.Company != "" && !c.dropped
		if c.dropped {
			known.Newest, known.Reset = ev.memory.Companies[company].Newest, ev.memory.afterLastDelta(company, ev.listed)
		} else {
			known.Replaced = ev.stored[company].newest
			known.FirstDelta, known.Recent.Backdated = ev.memory.Companies[company].FirstDelta, ev.memory.Companies[company].Recent.Backdated
		}
		for _, e := range ev.listed {
			record, _ := ev.memory.of(e)
			part, present := record.Companies[company]
			switch {
			case e.Modified.Before(ev.opts.Since) || c.dropped && present && !part.Kind.predatesRebuild():
				part.Kind = replaced
			case !present || part.Kind.predatesRebuild():
				continue
			default:
				part.Kind, known.Newest, known.Rebuilt = loaded, max(known.Newest, part.High), e.Modified
				known.Reset = cmp.Or(known.Reset, begun[e.Name], e.Modified)
			}
			parts := map[string]companyInDelta{}
			maps.Copy(parts, record.Companies)
			parts[company], record.Companies = part, parts
			ev.memory.Deltas[path.Base(e.Name)] = record
		}
		known.Rebuilt = cmp.Or(known.Rebuilt, now)
		ev.memory.Companies[company] = known
	}
}

// afterLastDelta returns a time just after every delta that has held the company.
func (m memory) afterLastDelta(company string, listed []lake.Entry) time.Time {
	known := m.Companies[company]
	times := []time.Time{known.Reset, known.LastDeleted}
	for _, e := range listed {
		if record, _ := m.of(e); record.Companies[company].Rows > 0 {
			times = append(times, e.Modified)
		}
	}
	return slices.MaxFunc(times, time.Time.Compare).Add(time.Nanosecond)
}
