package entity

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/partition"
)

// The small files of many runs are joined in removed/rolled-up/. Two further
// columns there say of each row what its folder and its file's name said.
const (
	RolledUp     = "rolled-up"
	RunColumn    = "lakearchive_run"
	ReasonColumn = "lakearchive_reason"

	// mostLooseRemoved files may be set aside before a roll-up is due.
	mostLooseRemoved = 12
)

// IsRollUpColumn reports whether a roll-up adds a column of this name.
func IsRollUpColumn(name string) bool { return name == RunColumn || name == ReasonColumn }

// RolledUp reports whether f lies in removed/rolled-up/.
func (f File) RolledUp() bool { return f.RemovedBy == RolledUp }

// ByRemoval orders files of removed/ from the oldest rows to the newest.
func ByRemoval(a, b File) int {
	// A roll-up holds older rows than any run's own folder.
	run := func(f File) string { return strings.TrimPrefix(f.RemovedBy, RolledUp) }
	return cmp.Or(strings.Compare(run(a), run(b)), strings.Compare(path.Base(a.Name), path.Base(b.Name)))
}

// RollUpDue reports whether removed/ has gained enough files for a roll-up.
func (s State) RollUpDue() bool {
	return s.Epoch >= firstRollUp && s.Account.LooseRemoved >= mostLooseRemoved
}

// ListRemoved returns the files that a run set aside, or all files of removed/ if
// run is empty, oldest first. Each has its RemovedBy, the Side that its rows came
// from and, unless format 1 named it, their Reason. They are not identified.
func ListRemoved(ctx context.Context, st lake.Reader, name, run string) ([]File, error) {
	l := LayoutOf(name)
	if run != "" && !validName(run) {
		return nil, lake.Invalidf("%q cannot be the name of a run", run)
	}
	entries, err := lake.ListAll(ctx, st, l.Removed(run)+"/")
	if err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, func(e lake.Entry) bool { return extension(e.Name) != ".parquet" || e.IsClutter() })
	files := make([]File, len(entries))
	for i, e := range entries {
		files[i] = l.parseRemoved(e)
	}
	return files, nil
}

// removedPrefix starts the name of a file of removed rows: live-deleted, say.
func removedPrefix(f File) string {
	prefix := (f.Side - RemovedLive).String()
	if f.Reason != "" {
		prefix += "-" + string(f.Reason)
	}
	return prefix
}

// IsNamedAsRemoved reports whether a file has a name that a run gives those of removed/.
func IsNamedAsRemoved(name string) bool {
	side, _, _ := strings.Cut(path.Base(name), "-")
	return (side == Live.String() || side == Archive.String()) && runName.MatchString(path.Base(name))
}

// parseRemoved reads removed/<run>/<partition>/<side>-<reason>-<writing run>-<number>.parquet.
func (l Layout) parseRemoved(e lake.Entry) File {
	f := File{Name: e.Name, Size: e.Size, Version: e.Version}
	run, folders, _ := strings.Cut(strings.TrimPrefix(e.Name, l.Removed("")+"/"), "/")
	f.RemovedBy = run
	f.Partition, _ = partition.Parse(strings.TrimPrefix(path.Dir("/"+folders), "/")) // other folders give its rows no keys
	base := path.Base(e.Name)
	if strings.HasPrefix(base, Archive.String()) {
		f.Side = Archive
	}
	if at := runName.FindStringIndex(base); at != nil {
		_, reason, _ := strings.Cut(strings.TrimSuffix(base[:at[0]], "-"), "-")
		f.Reason = Reason(reason)
	}
	return f
}

// StartOf returns when a run began, if run is the name of one.
func StartOf(run string) (time.Time, bool) {
	stamp, _, _ := strings.Cut(run, "-")
	start, err := time.Parse(runTimeLayout, stamp)
	return start, err == nil
}

// DropRemoved deletes an identified file of removed/ with the commit. Rows that are
// to stay there must be staged anew, and placed with the file's RemovedBy.
func (r *Run) DropRemoved(f File) {
	r.Discard(f.Entry())
	r.edit(func(c *change) { c.removedGone += f.Rows })
}

// MarkRolledUp records that the commit leaves removed/ rolled up.
func (r *Run) MarkRolledUp() { r.edit(func(c *change) { c.rolledUp = true }) }
