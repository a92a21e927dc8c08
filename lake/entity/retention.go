package entity

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"time"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
)

// Retention is what an entity remembers about destroying its rows, so that it
// holds for a command that is run without the config too.
type Retention struct {
	// Hold says why no row may be destroyed.
	Hold string `json:"hold,omitempty"`
	// Retain is how old an archived row must be to expire, such as 10y. It does not bind
	// keep_removed, which is the period for rows that have been set aside.
	Retain string `json:"retain,omitempty"`
}

// KeptFrom returns the first day whose rows must still be kept at the time now.
func (r Retention) KeptFrom(now time.Time) calendar.Day {
	span, _ := calendar.ParseSpan(r.Retain) // none keeps no day before today
	return calendar.DayOf(span.Before(now))
}

// RetentionOf returns what holds for a run with these options.
func (o Options) RetentionOf(s *Snapshot) Retention {
	retention := s.State.Retention
	if o.Hold != nil {
		retention.Hold = *o.Hold
	}
	if o.Retain != nil {
		retention.Retain = *o.Retain
	}
	return retention
}

// Retention returns what holds for this run.
func (r *Run) Retention() Retention { return r.opts.RetentionOf(r.Snapshot) }

// Destruction is the entry of a run that expired, erased or pruned rows. It holds
// no value that was erased.
type Destruction struct {
	Reason string `json:"reason"`
	// Rule says how the rows were chosen.
	Rule string `json:"rule"`
	// Columns is set if only these were blanked.
	Columns []string `json:"columns,omitempty"`
	// ErasedBy holds the columns by whose values the rows were chosen, for
	// [Memory.ErasedBy]. Only history has it, and a command's result does not.
	ErasedBy []string `json:"erased_by,omitempty"`
	// Unkeyed is for [Memory.DestroyedUnkeyed], Erasure for [Memory.Erased], and OldVersions for
	// [Memory.ErasedOldVersions]. They too are only in history.
	Unkeyed     bool `json:"unkeyed,omitempty"`
	Erasure     bool `json:"erasure,omitempty"`
	OldVersions bool `json:"old_versions,omitempty"`
	// Rows and Sums are of the stored rows, and RemovedRows counts those in removed/.
	Rows        Rows              `json:"rows"`
	Sums        map[string]string `json:"sums,omitempty"`
	RemovedRows int64             `json:"removed_rows"`
	// DamagedFiles counts the files of damaged/ that an erasure deleted, since they
	// cannot be searched.
	DamagedFiles int `json:"damaged_files,omitempty"`
}

// RecordDestruction adds d to the run's entry, and has the entity remember its columns.
func (r *Run) RecordDestruction(d Destruction) {
	r.edit(func(c *change) {
		c.destruction = &d
		c.memory.noteDestruction(d)
	})
}

// RecordRetypedKey sets [Memory.KeyRetyped].
func (r *Run) RecordRetypedKey() { r.edit(func(c *change) { c.memory.KeyRetyped = true }) }

// noteDestruction adds to the memory what is new to it.
func (m *Memory) noteDestruction(d Destruction) {
	m.DestroyedUnkeyed = m.DestroyedUnkeyed || d.Unkeyed
	m.Erased = m.Erased || d.Erasure
	m.ErasedOldVersions = m.ErasedOldVersions || d.OldVersions
	if int(m.BlankedNumber(d.Columns)) > len(m.Blanked) {
		m.Blanked = append(slices.Clone(m.Blanked), d.Columns)
	}
	isKnown := slices.ContainsFunc(m.ErasedBy, func(known []string) bool { return slices.Equal(known, d.ErasedBy) })
	if len(d.ErasedBy) > 0 && !isKnown {
		m.ErasedBy = append(slices.Clone(m.ErasedBy), d.ErasedBy)
	}
}

// BlankedNumber returns the place, counted from 1, that a list of columns has or
// will have in Blanked. No list gives 0.
func (m Memory) BlankedNumber(columns []string) uint32 {
	if columns == nil {
		return 0
	}
	if at := slices.IndexFunc(m.Blanked, func(known []string) bool { return slices.Equal(known, columns) }); at >= 0 {
		return uint32(at + 1)
	}
	return uint32(len(m.Blanked) + 1)
}

// quoted matches a value as messages quote it.
var quoted = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

func withoutQuotes(message string) string { return quoted.ReplaceAllString(message, `"…"`) }

// QuotesValues reports whether [Run.ForgetQuotedValues] has anything to do.
func (s *Snapshot) QuotesValues(ctx context.Context, st lake.Reader) (bool, error) {
	records, err := s.History(ctx, st, 0)
	if _, damaged := errors.AsType[*DamagedHistoryError](err); err != nil && !damaged {
		return false, err
	}
	return slices.ContainsFunc(records, func(r Record) bool { return withoutQuotes(r.Error) != r.Error }), nil
}

// ForgetQuotedValues takes the quoted texts out of the errors of earlier runs,
// since an error may quote a row's value. History changes at once, and the state
// with the commit.
func (r *Run) ForgetQuotedValues(ctx context.Context) error {
	r.edit(func(c *change) { c.forgetsQuotes = true })
	rollUps, singles, err := listHistory(ctx, r.st, r.layout)
	if err != nil {
		return err
	}
	files := slices.Concat(rollUps, singles)
	return work.Requests(ctx, len(files), func(ctx context.Context, i int) error {
		records, err := readRecords(ctx, r.st, files[i].Name)
		if errors.Is(err, ErrDamaged) {
			return nil // verify reports it
		}
		changed := false
		for n, record := range records {
			records[n].Error = withoutQuotes(record.Error)
			changed = changed || records[n].Error != record.Error
		}
		if !changed {
			return err
		}
		return writeRecords(ctx, r.st, lake.Target{Name: files[i].Name, Prev: files[i].Version}, records)
	})
}

// enterRetention puts what the run says about retention in state and in its record.
func (r *updater) enterRetention(state *State) {
	record := &r.outcome.Record
	record.Destruction, state.Pending.Destroys = r.change.destruction, r.change.destruction != nil
	if retention := r.Retention(); retention != state.Retention {
		state.Retention, record.Retention = retention, &retention
	}
	if failure := state.LastFailure; failure != nil && r.change.forgetsQuotes {
		forgotten := *failure
		forgotten.Error = withoutQuotes(failure.Error)
		state.LastFailure = &forgotten
	}
}
