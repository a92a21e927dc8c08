package offload

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/partition"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// transfer is the note of rows that may be in both the table and the lake.
type transfer struct {
	ID int64 `json:"id"`
	// Restores is set if the rows are on their way back.
	Restores bool `json:"restores,omitempty"`
	// Files holds the rows, in the order of their numbers.
	Files []transferFile `json:"files"`
}

// transferFile describes a file, which may get its name only from the commit that holds the note.
type transferFile struct {
	// InName is the file's name, or the run that is part of it.
	InName      string         `json:"in_name"`
	Partition   partition.Path `json:"partition"`
	Fingerprint string         `json:"fingerprint"`
	Rows        int64          `json:"rows"`
}

// among returns the transfer's files in order. One whose loss was accepted has no name.
func (t *transfer) among(listed []entity.File) []entity.File {
	listed = slices.Clone(listed)
	return list.Map(t.Files, func(wanted transferFile) entity.File {
		at := slices.IndexFunc(listed, func(f entity.File) bool {
			return f.Partition == wanted.Partition && f.Fingerprint == wanted.Fingerprint && strings.Contains(path.Base(f.Name), wanted.InName)
		})
		if at < 0 {
			return entity.File{Rows: wanted.Rows}
		}
		found := listed[at]
		listed = slices.Delete(listed, at, at+1)
		return found
	})
}

// Transfer returns the id of the transfer that is not settled yet, if there is one.
func (e *Entity) Transfer() (id int64, found bool) {
	if e.record.Transfer == nil {
		return 0, false
	}
	return e.record.Transfer.ID, true
}

// Dating is how a rule dates the rows of its table.
type Dating = entity.Dating

// Arrival says how the rows of a spool were chosen.
type Arrival struct {
	Transfer int64
	DatedBy  Dating
	// DateColumn is set if each row has a date before the cutoff there.
	DateColumn string
	Cutoff     time.Time
	Zone       *time.Location
	// Partition is set if the table's partition of that name may now be dropped.
	Partition Partition
}

// IsEmpty reports whether the spool has no rows.
func (s *Spool) IsEmpty() bool { return len(s.files) == 0 }

// Commit adds the spool's rows to the entity, as a transfer, and reads them back.
// After an error they may be in the lake all the same, until the transfer is settled.
func (s *Spool) Commit(ctx context.Context, a Arrival) error {
	e := s.entity
	err := e.commit(ctx, func(ctx context.Context, r *entity.Run, next *record) error {
		staged, err := s.stage(ctx, r, entity.Archive)
		if err != nil {
			return err
		}
		r.In(entity.Archive, entity.Offloaded, entity.TotalOf(staged).Rows)
		r.Count("offloaded", entity.TotalOf(staged).Rows)
		next.definition, next.Links = e.definition.asStored(), e.linksToStore(r.Snapshot)
		next.noteDates(a, s.files, entity.TotalOf(r.Snapshot.Files).Rows == 0)
		next.notePartition(a.Partition)
		next.Transfer = &transfer{ID: a.Transfer, Files: list.Map(staged, func(f entity.File) transferFile {
			return transferFile{InName: r.ID, Partition: f.Partition, Fingerprint: f.Fingerprint, Rows: f.Rows}
		})}
		return nil
	})
	if err != nil {
		return err
	}
	for i, c := range e.record.Columns {
		e.definition.Columns[i].Dates = c.Dates
	}
	e.definition = e.definition.asStored()
	if id, _ := e.Transfer(); id != a.Transfer {
		return &entity.ChangedError{Name: e.snapshot.Layout.State()}
	}
	if err := e.snapshot.CheckFiles(); err != nil {
		return err
	}
	return s.readBack(ctx, e.record.Transfer.among(e.snapshot.Files))
}

// noteDates keeps what the entity's rule is made from true of the new files too.
func (r *record) noteDates(a Arrival, files []*spooledFile, isFirst bool) {
	zone := a.Zone.String()
	if a.Zone == time.UTC {
		zone = ""
	}
	if isFirst {
		r.DatedBy = nil
	}
	r.DatedBy = list.Distinct(append(slices.Clone(r.DatedBy), a.DatedBy))
	for i, c := range r.Columns {
		r.Columns[i].Dates = c.Name == a.DateColumn && (isFirst || c.Dates && zone == r.Zone)
	}
	r.Zone, r.Before = zone, max(r.Before, calendar.DayOf(a.Cutoff))
	for _, f := range files {
		r.Until = max(r.Until, calendar.DayOf(f.period.End))
	}
}

func (r *record) notePartition(p Partition) {
	if !p.Name.IsZero() {
		r.Partitions = append(list.Filter(r.Partitions, func(old Partition) bool { return old.Name != p.Name }), p)
	}
}

// NotePartition remembers a partition that may now be dropped, though it has no rows left to offload.
func (e *Entity) NotePartition(ctx context.Context, p Partition) error {
	if !e.Exists() || slices.Contains(e.record.Partitions, p) {
		return nil
	}
	return e.commit(ctx, func(_ context.Context, _ *entity.Run, next *record) error {
		next.notePartition(p)
		return nil
	})
}

// Outcome is the rows of a transfer that one batch deleted from the table, or inserted.
type Outcome struct {
	Batch int64
	Rows  Ranges
}

// Reload reads the entity again, after a commit that may or may not have landed.
func (e *Entity) Reload(ctx context.Context) error {
	if err := e.load(ctx); err != nil || e.snapshot.State.Pending == nil {
		return err
	}
	return e.update(ctx, func(context.Context, *entity.Run) error { return nil })
}

// Settle ends the transfer. The outcomes must be all that it will ever have. It
// returns how many rows it took out of the lake.
func (e *Entity) Settle(ctx context.Context, outcomes []Outcome) (taken int64, err error) {
	t := e.record.Transfer
	var listed Ranges
	var rows, token int64
	for _, f := range t.Files {
		rows += f.Rows
	}
	for _, outcome := range outcomes {
		listed, token = append(listed, outcome.Rows...), token+outcome.Batch
	}
	leaving, err := listed.ordered(rows)
	if err != nil {
		return 0, fmt.Errorf("the source's record of transfer %d does not fit entity %s: %w", t.ID, e.Name, err)
	}
	if t.Restores {
		token = -token
	} else {
		leaving = leaving.others(rows)
	}
	err = e.commit(ctx, func(ctx context.Context, r *entity.Run, next *record) error {
		next.Transfer, next.Token = nil, next.Token+token
		if t.Restores {
			next.RestoreToken += token
		}
		taken, err = e.takeOut(ctx, r, t.among(r.Snapshot.Files), leaving, rewrite.Drop)
		return err
	})
	return taken, err
}

// takeOut stages files without some of their rows, which the table has or had. It returns how many those are.
func (e *Entity) takeOut(ctx context.Context, r *entity.Run, numbered []entity.File, leaving Ranges, action rewrite.Action) (taken int64, err error) {
	files := e.withoutRows(numbered, leaving, action)
	for _, f := range files {
		rows := f.Tally()[action]
		r.Out(f.Side, entity.Returned, rows)
		taken += rows
	}
	if taken > 0 {
		r.Count("returned", taken)
	}
	return taken, rewrite.Do(e.store, r.Snapshot, r, rewrite.SpillBytes, func(j *rewrite.Job) error {
		// A file that is dropped whole need not be readable.
		if err := j.Identify(ctx, rewrite.Where(files, func(f *rewrite.File) bool { return f.Tally()[rewrite.Drop] < f.Rows })); err != nil {
			return err
		}
		if err := rewrite.Each(ctx, files, j.Rewrite); err != nil {
			return err
		}
		return j.Finish(ctx, e.store)
	})
}

// withoutRows returns those of the files that lose rows, with these rows marked.
func (e *Entity) withoutRows(files []entity.File, leaving Ranges, action rewrite.Action) (losing []*rewrite.File) {
	var whole Range
	for _, stored := range files {
		whole = Range{whole.To, whole.To + stored.Rows}
		own := leaving.within(whole)
		if stored.Name == "" || len(own) == 0 {
			continue
		}
		f := rewrite.NewFile(e.store, stored)
		losing = append(losing, f)
		if own.Rows() == f.Rows {
			f.SetAll(action)
			continue
		}
		for _, part := range own {
			for row := part.From; row < part.To; row++ {
				f.SetAction(uint32(row), action)
			}
		}
	}
	return losing
}
