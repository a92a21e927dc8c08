package consolidate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lakearchive/lakearchive/lake"
)

// checkWhole refuses deltas that are more or less than one export of a whole company.
func (ev resetEvidence) checkWhole(company string, before, after []deltaOfCompany) error {
	first, low := after[0], spanOf(after).Low
	if reset := slices.IndexFunc(after, func(d deltaOfCompany) bool { return d.Kind.showsReset() }); ev.opts.Since.IsZero() {
		switch {
		case reset > 0 && after[reset].Low <= after[reset-1].High:
			return mixedError(after[reset-1].Entry, after[reset].Entry)
		case reset < 0 && first.merged && first.Kind == ordinary && !ev.keyChanged:
			return fmt.Errorf("an earlier run merged %s as ordinary changes, so it may be from before the reset; "+
				"say with --since TIME when the reset was, or %s", first.Name, rebuildAdvice)
		}
	}
	// The rows that a later export lacks would stay, whatever --since says.
	for i := len(after) - 1; i > 0; i-- {
		if after[i].Kind.showsReset() && after[i].Low <= first.Low && 2*spanOf(after[i:]).Rows >= spanOf(after[:i]).Rows {
			return mixedError(after[i-1].Entry, after[i].Entry)
		}
	}
	if err := ev.checkSinceIsNotLate(company, before, after); err != nil {
		return err
	}
	return ev.checkHasItsStart(company, first, low)
}

// checkSinceIsNotLate refuses a --since that leaves out the first deltas of the reset.
// before holds the deltas that it leaves out, and after the others.
func (ev resetEvidence) checkSinceIsNotLate(company string, before, after []deltaOfCompany) error {
	start, low := len(before), spanOf(after).Low
	for next := low; start > 0 && before[start-1].Kind.showsReset() && before[start-1].High < next; next = before[start].Low {
		start--
	}
	if start == len(before) {
		return nil
	}
	// If the lake holds their rows, and those are sent again, they were an earlier reset.
	if !slices.ContainsFunc(before[start:], func(d deltaOfCompany) bool { return !d.merged || d.Kind != resent }) {
		if lacks, err := ev.lacksRowsBelow(company, low, true); err != nil || !lacks {
			return err
		}
	}
	// So they were if a migration has since given most of their rows new systemIds and higher timestamps.
	if leftOut := spanOf(before[start:]); !anyShowsReset(after) && !ev.keyChanged {
		if rows, err := ev.rekeyed(company, leftOut.Low, before[len(before)-1].High); err != nil || 2*rows > leftOut.Rows {
			return err
		}
	}
	return fmt.Errorf("a reset seems to begin with %s, which --since leaves out; if the table has been reset again since, move that earlier reset's deltas out of the folder; "+
		"if that was the last reset, give --since %s",
		before[start].Name, exactTime(before[start].Modified))
}

// checkNoCompanyIsLeftOut refuses a --since that falls between the exports of two companies, for
// which the user has not named one. The first one's reset would be merged as ordinary changes.
func (ev resetEvidence) checkNoCompanyIsLeftOut(merged map[string]bool, renames []rename) error {
	for _, key := range slices.Sorted(maps.Keys(ev.stored)) {
		before, after := ev.deltasOf(key, merged)
		isOldName := ev.isRenamed(key) || slices.ContainsFunc(slices.Concat(renames, ev.renames), func(r rename) bool { return r.old.key == key })
		if ev.opts.Company != "" || len(before) == 0 || len(after) > 0 || isOldName {
			continue
		}
		// After a migration, a reset shows only in its size.
		last, stored := before[len(before)-1], ev.stored[key]
		mayBeReset := last.Kind.showsReset() || unmergedRows(before) >= fewestMigrated
		if mayBeReset && 2*spanOf(before).Rows > stored.rows-stored.old {
			return fmt.Errorf("--since leaves out every delta%s, though %s, written at %s, may be part of a reset; "+
				"if that company was reset with the others, give a time before its export began; otherwise rebuild one company at a time, with --company",
				ofCompany(stored.name), last.Name, exactTime(last.Modified))
		}
	}
	return nil
}

// lacksRowsBelow reports whether the deltas may lack a stored row that has a lower timestamp.
// If they seem to continue an export, which begins with the oldest rows, only a purge excuses an old row.
func (ev resetEvidence) lacksRowsBelow(company string, timestamp int64, continues bool) (bool, error) {
	if ev.keyChanged {
		return true, nil
	}
	again, err := ev.sentAgain(company)
	// If no row is recognised, the old ones may have come under new systemIds.
	if lacks := again.oldestLacking < timestamp; err != nil || lacks || !continues || again.rows == 0 {
		return lacks, err
	}
	oldest, err := ev.oldestUnpurged(again.oldLacking)
	return oldest < timestamp, err
}

// checkHasItsStart refuses a reset whose first deltas have been deleted, since a rebuild
// would set their rows aside. first is the first that is left, and low the lowest
// timestamp in all of those.
func (ev resetEvidence) checkHasItsStart(company string, first deltaOfCompany, low int64) error {
	known, since := ev.memory.Companies[company], ev.opts.Since
	laterReset := since.After(known.Gone.Written)
	if first.Kind.showsReset() {
		laterReset = known.LastDeleted.After(known.Gone.Written) // ordinary changes came in between
	}
	// After an upgrade or a move, the deltas of a reset pass for ordinary changes.
	deletedSince := !since.IsZero() && !since.After(known.LastDeleted)
	continues := !laterReset && !ev.isRenamed(company) && known.Gone.leadUpTo(low)
	if ev.opts.AllowShrink || !deletedSince && !continues {
		return nil
	}
	if lacks, err := ev.lacksRowsBelow(company, low, continues); err != nil || !lacks {
		return err
	}
	return fmt.Errorf("the first deltas of the reset have been merged and deleted, so those that are left lack rows; %s, "+
		"with scheduled runs stopped or set to keep deltas; if they follow a later reset, say when with --since TIME; "+
		"if the source no longer has its oldest rows, add --allow-shrink", rebuildAdvice)
}

// checkFollowReset refuses deltas that only their files' times place after a reset, since a
// copy changes those. They go on where the lake's rows ended, at newest, just as an unread delta
// from before the reset would. Their SystemModifiedAt tells the two apart. Where they have none,
// the user's --since does.
func (ev resetEvidence) checkFollowReset(company string, after []deltaOfCompany, merged map[string]bool, newest int64) error {
	start := slices.IndexFunc(after, func(d deltaOfCompany) bool { return d.Kind.showsReset() })
	if start < 0 {
		return nil
	}
	first := after[start].Entry
	reset := cmp.Or(ev.opts.Since, first.Modified)
	var (
		doubtful []string
		written  time.Time // of the first of them
	)
	for _, e := range ev.listed[1+slices.IndexFunc(ev.listed, func(e lake.Entry) bool { return e.Name == first.Name }):] {
		record, _ := ev.memory.of(e)
		part, present := record.Companies[company]
		if !present || part.Kind != ordinary && (merged[e.Name] || part.Low <= newest) {
			continue
		}
		changed, err := ev.lastChange(e)
		if err != nil {
			return err
		}
		if changed.Before(reset) && (!changed.IsZero() || !merged[e.Name] && ev.opts.Since.IsZero()) {
			doubtful, written = append(doubtful, e.Name), cmp.Or(written, e.Modified)
		}
	}
	if len(doubtful) == 0 {
		return nil
	}
	later, otherwise := "", "say with --since TIME when the reset was; its first delta was written at "+exactTime(first.Modified)
	if !ev.opts.Since.IsZero() {
		otherwise = "move it out all the same, and put it back after the rebuild"
		later = "if it begins a later reset, as after a migration, give --since " + exactTime(written) + "; "
	}
	return fmt.Errorf("the deltas may be a mix of before and after a reset: no row of %s shows a change after it; %s"+
		"if such a delta is from before the reset and was copied or touched since, move it out of the folder; if it follows the reset, %s",
		strings.Join(doubtful, " or "), later, otherwise)
}

// mixedError offers no time, since a later reset need not go back, as after a migration.
func mixedError(before, after lake.Entry) error {
	return fmt.Errorf("the deltas are a mix of before and after a reset: %s, written at %s, goes back behind %s; "+
		"say with --since TIME when the last reset began, which was later if you have reset the table again since; if the file is only a copy, move it out of the folder",
		after.Name, exactTime(after.Modified), before.Name)
}
