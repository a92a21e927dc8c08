package audit

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/scan"
)

// History does not record the values that a run wrote, so a receipt must find them
// among the row's versions. A version is proved to be the run's if it lies in a file
// that the run wrote. Otherwise it is proved if the archive, which sets aside whatever
// it replaces, has held the row ever since, has lost nothing, and has had no rival
// version. Any other is shown with a caution.

// The cautions of a [Change].
const (
	newVersionGone  = "the lake no longer has the new version"
	wasLiveSince    = "the row has been live since, so the new values may include later changes"
	mayHaveBeenLive = "rows have left the archive and returned since, so the new values may include later changes"
	versionsGone    = "old versions that later runs set aside are gone, so the new values may include later changes"
	archiveLost     = "archived files have been lost since, so it is not known whether these are the values that the run wrote"
	historyLost     = "history lacks later runs, so it is not known whether these are the values that the run wrote"
	hadRival        = "the lake has held two versions of the row at once, so it is not known which of them the run wrote"
	wasBlanked      = "an erasure has since blanked one of these columns, so a blank may not be what the source sent"
)

// provenance names the runs across which a row cannot be traced. Each list is in order.
type provenance struct {
	// arrivals holds the runs that put each wanted row in the archive, by the hash of its key.
	arrivals map[uint64][]string
	// movedOut and movedIn took rows out of the archive and into it without naming them.
	movedOut, movedIn []string
	// madeLive may have taken a row out of the archive by updating it.
	madeLive map[string]bool
	// lost accepted the loss of archived rows, and incomplete set aside rows that are gone.
	lost, incomplete []string
	// recordedSince is the first run from which history has every commit, or [stillStored].
	recordedSince string
}

// stillStored stands for the run that has yet to set a row aside. It sorts after any name.
const stillStored = "~"

func setAsideBy(row scan.StoredRow) string { return cmp.Or(row.Run, stillStored) }

// newProvenance takes the rows that were set aside from the archive as changes to it.
func (v *Verdict) newProvenance(old []scan.StoredRow, wanted map[uint64]bool) provenance {
	p := provenance{arrivals: map[uint64][]string{}, madeLive: map[string]bool{}, recordedSince: v.recordedSince()}
	found := map[string]int64{}
	for _, row := range old {
		found[row.Run]++
	}
	var lastThinned string // the last run after which removed/ may lack rows
	for _, r := range v.History {
		if r.Loss != nil || r.Destruction != nil && r.Destruction.RemovedRows > 0 {
			lastThinned = r.Run
		}
	}
	for _, r := range v.History {
		a := r.Account
		if a == nil || r.Withdrawn {
			continue
		}
		for _, hash := range r.LateRows {
			if wanted[hash] {
				p.arrivals[hash] = append(p.arrivals[hash], r.Run)
			}
		}
		namesAll := len(r.LateRows) < entity.MaxLateRows
		stayed := a.In[entity.Updated].Archive + a.In[entity.Inserted].Archive - int64(len(r.LateRows))
		p.madeLive[r.Run] = a.In[entity.Updated].Live > 0 && (!namesAll || stayed < a.Out[entity.Updated].Archive)
		if a.Out[entity.Moved].Archive > 0 {
			p.movedOut = append(p.movedOut, r.Run)
		}
		if a.In[entity.Moved].Archive+a.In[entity.Rebuilt].Archive > 0 || !namesAll {
			p.movedIn = append(p.movedIn, r.Run)
		}
		if a.Out[entity.Lost].Archive > 0 {
			p.lost = append(p.lost, r.Run)
		}
		if found[r.Run] < takenFromArchive(*a) || a.Out[entity.Rebuilt].Archive > 0 && r.Run < lastThinned {
			p.incomplete = append(p.incomplete, r.Run)
		}
	}
	return p
}

func (v *Verdict) recordedSince() string {
	since, commit := stillStored, v.subject.State.Commit
	for _, r := range slices.Backward(v.History) {
		if r.Account != nil && r.Commit == commit {
			since, commit = r.Run, commit-1
		}
	}
	return since
}

// resultOf picks, of a row's versions, the one that a run left stored, and says what
// keeps that from being proved. versions are in the order in which they were set aside.
// replaced is nil if the run brought the row to the archive.
func (p provenance) resultOf(run string, hash uint64, replaced *scan.StoredRow, versions []scan.StoredRow) (result *scan.StoredRow, caution string) {
	candidates := slices.DeleteFunc(slices.Clone(versions), func(row scan.StoredRow) bool { return predates(row, run, replaced) })
	if len(candidates) == 0 {
		return nil, newVersionGone
	}
	if at := slices.IndexFunc(candidates, func(row scan.StoredRow) bool { return strings.Contains(path.Base(row.File), run) }); at >= 0 {
		return &candidates[at], ""
	}
	// A duplicate is most likely an old copy that was put back.
	result = &candidates[max(0, slices.IndexFunc(candidates, func(row scan.StoredRow) bool { return row.Reason != entity.Duplicate }))]
	until := setAsideBy(*result)
	isRival := func(row scan.StoredRow) bool { return setAsideBy(row) <= until && len(differences(&row, result)) > 0 }

	leftBy := firstBetween(p.movedOut, run, until)
	if replaced != nil && p.madeLive[run] {
		leftBy = run
	}
	switch {
	case run < p.recordedSince:
		caution = historyLost
	case firstBetween(p.lost, run, until) != "":
		caution = archiveLost
	case slices.ContainsFunc(candidates, isRival):
		caution = hadRival
	case cmp.Or(result.Side, result.Place) == entity.Live.String() || firstBetween(p.arrivals[hash], run, until) != "":
		caution = wasLiveSince
	case leftBy != "" && firstBetween(p.movedIn, leftBy, until) != "":
		caution = mayHaveBeenLive
	case firstBetween(p.incomplete, run, until) != "":
		caution = versionsGone
	}
	return result, caution
}

// predates reports whether a version is known to be from before a run, which replaced
// another unless that is nil.
func predates(row scan.StoredRow, run string, replaced *scan.StoredRow) bool {
	writtenBy := entity.EpochOf(path.Base(row.File)) // 0 for another tool's
	if setAsideBy(row) <= run || row.Run == "" && writtenBy > 0 && writtenBy < entity.EpochOf(run) {
		return true
	}
	if replaced == nil {
		return false
	}
	// A row that gains a column is sent again with the same timestamp.
	order := cmp.Compare(timestampOf(row), timestampOf(*replaced))
	return order < 0 || order == 0 && row.Reason == entity.Duplicate
}

// firstBetween returns the first of runs that lies strictly between two others, or "".
func firstBetween(runs []string, from, until string) string {
	at, isFrom := slices.BinarySearch(runs, from)
	if isFrom {
		at++
	}
	if at == len(runs) || runs[at] >= until {
		return ""
	}
	return runs[at]
}
