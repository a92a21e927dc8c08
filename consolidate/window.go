package consolidate

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/manifest"
)

// Window is the age up to which a deleted row was deleted by a user. An older
// one was purged at the source, and the lake keeps it. The zero Window is off.
type Window struct {
	Months int `json:"months,omitempty"`
	Days   int `json:"days,omitempty"`
}

// ParseWindow reads 2y, 18m, 90d or off. Its error matches [lake.ErrInvalid].
func ParseWindow(text string) (Window, error) {
	plain := strings.ToLower(strings.TrimSpace(text))
	if plain == "off" || plain == "none" || plain == "never" {
		return Window{}, nil
	}
	span, err := calendar.ParseSpan(strings.TrimPrefix(plain, "-"))
	if err != nil || span == (calendar.Span{}) {
		return Window{}, lake.Invalidf("%q is no delete window; write one such as 2y, 18m or 90d, or off", text)
	}
	return Window{Months: 12*span.Years + span.Months, Days: span.Days}, nil
}

func (w Window) isOn() bool { return w != Window{} }

func (w Window) span() calendar.Span {
	if w.Months%12 == 0 {
		return calendar.Span{Years: w.Months / 12, Days: w.Days}
	}
	return calendar.Span{Months: w.Months}
}

// String writes the window as [ParseWindow] reads it.
func (w Window) String() string {
	if !w.isOn() {
		return "off"
	}
	return w.span().String()
}

// WindowOf returns the delete window that an entity remembers.
func WindowOf(s *entity.Snapshot) (Window, error) {
	m, err := recall(s)
	return m.Window, err
}

// WindowColumnOf returns the column on which an entity's delete window is
// measured, or "" if it has no window.
func WindowColumnOf(s *entity.Snapshot) (string, error) {
	m, err := recall(s)
	if !m.Window.isOn() {
		return "", err
	}
	return cmp.Or(m.WindowColumn, string(manifest.CreatedAt)), err
}

// recallWithWindow returns the memory with the window that opts give, if any.
func recallWithWindow(ctx context.Context, st lake.Reader, s *entity.Snapshot, opts Options) (memory, error) {
	m, err := recall(s)
	if opts.Window != nil && *opts.Window != m.Window {
		m.Window, m.KnowsBackdated = *opts.Window, false
	}
	if err != nil || opts.WindowColumn == "" || opts.WindowColumn == m.WindowColumn {
		return m, err
	}
	table, err := rewrite.ReadTable(ctx, st, s.Name)
	if err != nil {
		return m, err
	}
	m.WindowColumn = opts.WindowColumn
	m.WindowField, err = windowField(table, opts.WindowColumn)
	return m, err
}

// storeWindow has the run store the delete window of opts.
func storeWindow(ctx context.Context, st lake.Reader, r *entity.Run, opts Options) error {
	m, err := recallWithWindow(ctx, st, r.Snapshot, opts)
	if err != nil {
		return err
	}
	if m.Window.isOn() {
		r.Claim() // Synapse knows of no purges
	}
	if m.Window.isOn() && opts.KeepsSynapse(r.Snapshot) {
		r.Warn("the entity stays with Synapse, as --keep-synapse asks, and Synapse will apply the purges that the delete window is to keep")
	}
	return entity.Remember(r, settingKey, m)
}

// windowField returns the date column that a user means by typed.
func windowField(t *rewrite.Table, typed string) (string, error) {
	a, err := t.Definition.Find(typed)
	if err == nil && a.Format != manifest.Date && a.Format != manifest.DateTime {
		err = fmt.Errorf("%s is of type %s; name a date column", a.Name, a.Format)
	}
	if err != nil {
		return "", lake.Invalidf("measure the delete window: %w", err)
	}
	return a.Name, nil
}

// checkWindowColumn refuses to delete rows that are young by their creation and old by their date,
// until the user has said by which of the two the source purges.
func checkWindowColumn(ctx context.Context, e *storedEntity, files sources, in *incoming, m memory, compressed compression) error {
	date, isOpen := e.otherWindowColumn(m)
	if !isOpen || len(in.deltas) == 0 {
		return nil
	}
	var rows int64
	windowStart := e.window.purgeBefore(in.deltas[len(in.deltas)-1].Modified)
	holders := rewrite.Where(files.all, func(f *rewrite.File) bool { return f.Tally()[rewrite.AsDeleted] > 0 })
	err := eachDated(ctx, e, files, holders, date, func(r datedRow) {
		if r.day < windowStart && r.created >= windowStart && files.at(r.at).Action(r.at.row) == rewrite.AsDeleted && !compressed.rows.has(r.at) {
			rows++
		}
	})
	if err != nil || rows == 0 {
		return err
	}
	return askf("%d deleted rows are older than the delete window by their %s, but were created within it; "+
		"if Business Central purges by that date, run consolidate again with --entity %s --delete-window-column %s, which keeps such rows; "+
		"if users have deleted them, give --delete-window-column %s instead; the entity remembers either",
		rows, date.name, e.Snapshot.Name, shellWord(date.name), manifest.CreatedAt)
}

// otherWindowColumn returns the column on which the delete window could be measured in place of
// SystemCreatedAt, as long as the user has chosen neither.
func (e *storedEntity) otherWindowColumn(m memory) (dateColumn, bool) {
	return e.ages.fallback, e.window.isOn() && m.WindowColumn == "" && e.ages.fallback.name != ""
}

// purgeBefore returns the age under which a deletion exported then is a purge.
func (w Window) purgeBefore(exported time.Time) int64 {
	if !w.isOn() {
		return keyindex.SparesNone
	}
	return w.span().Before(exported.UTC()).Unix()
}
