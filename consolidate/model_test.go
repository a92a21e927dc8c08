package consolidate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/compact"
	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/split"
)

// TestRandomHistories plays Business Central and an operator against a lake, and
// compares the lake with a plain map after every command. A subtest's name is its seed.
func TestRandomHistories(t *testing.T) {
	t.Parallel()
	seeds := uint64(16)
	switch {
	case laketest.Long():
		seeds = 1000
	case testing.Short():
		seeds = 3
	}
	for seed := range seeds {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, seed)
			steps := []func(){
				w.export, w.export, w.export, w.export, w.grow, w.deliverLate, w.reset, w.redefine, w.copyLake,
				w.consolidate, w.consolidate, w.consolidate, w.consolidate, w.consolidate, w.split, w.compact,
			}
			for range 80 {
				w.clock.now = w.clock.now.Add(time.Duration(1+w.IntN(40)) * time.Minute)
				steps[w.IntN(len(steps))]()
			}
			w.crashes = false
			w.consolidate()
		})
	}
}

// model maps each key to its newest row or deletion.
type model map[string]row

func keyOf(r row) string { return r[fixtures.SystemID] + r[fixtures.Company] }

func isDeletion(r row) bool { return r[fixtures.CreatedAt] == "" }

func (m model) rows() []row { return slices.DeleteFunc(slices.Collect(maps.Values(m)), isDeletion) }

// after returns the model once these deltas have been applied, oldest row first.
func (m model) after(deltas []*sentDelta) model {
	type line struct {
		row
		header fixtures.Entity
	}
	var lines []line
	for _, d := range deltas {
		for _, r := range d.rows {
			lines = append(lines, line{r, d.header})
		}
	}
	slices.SortStableFunc(lines, func(a, b line) int { return cmp.Compare(stamp(a.row), stamp(b.row)) })
	m = maps.Clone(m)
	for _, l := range lines {
		old, known := m[keyOf(l.row)]
		if known && stamp(old) > stamp(l.row) {
			continue
		}
		if isDeletion(old) || isDeletion(l.row) {
			old = row{}
		}
		for _, c := range l.header.Columns {
			old = with(old, c.Name, l.row[c.Name])
		}
		m[keyOf(l.row)] = old
	}
	return m
}

type sentDelta struct {
	name   string
	header fixtures.Entity
	rows   []row
}

type world struct {
	*rand.Rand
	b       *books
	clock   *clock
	crashes bool

	source map[string]row // Business Central
	stamp  int
	// unread holds the deltas that are in the lake and not yet in the model, and
	// late those that are not in the lake yet.
	unread, late []*sentDelta
	growing      *sentDelta
	// wasReset says that a reset may have discarded deletions since the last consolidation.
	wasReset bool
	model    model
	// visible holds the rows that no commit has changed since a command last finished.
	// A reader of the folders sees those, while newer ones may still be in staging.
	visible []row
}

func newWorld(t *testing.T, seed uint64) *world {
	b := newBooks(t, entries())
	return &world{Rand: rand.New(rand.NewPCG(seed, 0)), b: b, clock: b.clock(), crashes: true, source: map[string]row{}, model: model{}}
}

// changes posts, corrects, deletes and recreates a few of 60 keys.
func (w *world) changes() (rows []row) {
	for range 1 + w.IntN(12) {
		w.stamp += 10
		n := 1 + w.IntN(30)
		r := with(entry(n, fmt.Sprintf("%d-06-%02d", 2021+w.IntN(5), n)), fixtures.Company, []string{"North", "South"}[w.IntN(2)],
			fixtures.Timestamp, strconv.Itoa(w.stamp), text, []string{"", "a", `"b", \`}[w.IntN(3)], project, fmt.Sprint("J", w.stamp))
		if old, exists := w.source[keyOf(r)]; exists && w.IntN(3) == 0 {
			delete(w.source, keyOf(r))
			r = w.b.Deletion(old)
		} else {
			w.source[keyOf(r)] = r
		}
		rows = append(rows, r)
	}
	return rows
}

func (w *world) newDelta(rows []row) *sentDelta {
	return &sentDelta{name: fmt.Sprintf("%016x.csv", w.Uint64()), header: w.b.Entity, rows: rows}
}

func (w *world) deliver(d *sentDelta) {
	w.b.must(d.header.WriteDelta(w.b.t.Context(), w.b, d.name, d.rows))
	w.unread = append(w.unread, d)
}

func (w *world) export() {
	if d := w.newDelta(w.changes()); w.IntN(4) == 0 {
		w.late = append(w.late, d)
	} else {
		w.growing = d
		w.deliver(d)
	}
}

func (w *world) grow() {
	if w.growing != nil {
		w.growing.rows = append(w.growing.rows, w.changes()...)
		w.deliver(w.growing)
	}
}

func (w *world) deliverLate() {
	if len(w.late) > 0 {
		w.deliver(w.late[0])
		w.late = w.late[1:]
	}
}

// reset deletes the deltas, read or not, and sends every row again.
func (w *world) reset() {
	laketest.Delete(w.b.t, w.b, waiting)
	w.unread, w.late, w.growing, w.wasReset = nil, nil, nil, true
	var rows []row
	for _, key := range slices.Sorted(maps.Keys(w.source)) {
		rows = append(rows, w.source[key])
	}
	for some := range slices.Chunk(rows, 25) {
		w.deliver(w.newDelta(some))
	}
}

// redefine adds or removes a column. Which values such a column keeps depends on
// the order of arrival, so no delta is left to come late or be read again.
func (w *world) redefine() {
	for len(w.late) > 0 {
		w.deliverLate()
	}
	crashes := w.crashes
	w.crashes = false
	w.consolidate()
	laketest.Delete(w.b.t, w.b, waiting)
	w.crashes, w.growing = crashes, nil
	wide := entries(fixtures.Column{Name: project, Type: fixtures.Text})
	w.b.redefine([]fixtures.Entity{entries(), wide, without(wide, text)}[w.IntN(3)])
}

func (w *world) copyLake() {
	st := laketest.Copy(w.b.t, w.b, []laketest.Moves{laketest.Copying, laketest.Renaming}[w.IntN(2)])
	if st.Now, w.b.Store = w.clock.read, st; w.IntN(2) == 0 {
		laketest.Delete(w.b.t, st, home+"/index/")
	}
}

// run makes a command crash now and then, and reports whether it finished.
func (w *world) run(command func(context.Context, lake.Store) error) bool {
	st := w.b.Store
	if w.crashes && w.IntN(3) == 0 {
		st = laketest.Crash(st, []laketest.When{laketest.Before, laketest.After}[w.IntN(2)], w.IntN(25))
	}
	err := command(w.b.t.Context(), st)
	if !errors.Is(err, laketest.ErrFault) {
		w.b.must(err)
	}
	return err == nil
}

// runKeepingRows is run for a command that changes no row.
func (w *world) runKeepingRows(command func(context.Context, lake.Store) error) {
	if w.run(command) {
		w.visible = w.model.rows()
		w.b.want(w.visible...)
		return
	}
	readback.WantNoRowLost(w.b.t, w.b, name, w.visible)
	readback.WantRows(w.b.t, "committed", committed(w.b.t, w.b), w.model.rows())
}

func (w *world) common() Common {
	c := []Common{{}, cramped()}[w.IntN(2)]
	c.Now = w.clock.read
	return c
}

func (w *world) consolidate() {
	opts := Options{Common: w.common(), Settle: time.Duration(w.IntN(3)) * time.Hour, KeepDeltas: w.IntN(5) == 0}
	if w.wasReset {
		opts.Missing = Answers{"": true}
	}
	next := w.model.after(w.unread)
	if w.run(consolidating(opts)) {
		w.wasReset = false
		w.model, w.unread, w.visible = next, nil, next.rows()
		w.b.want(w.visible...)
		return
	}
	w.visible = common(w.visible, next.rows())
	readback.WantNoRowLost(w.b.t, w.b, name, w.visible)
	if got := committed(w.b.t, w.b); !sameRows(got, w.model.rows()) {
		readback.WantRows(w.b.t, "committed", got, next.rows())
		w.model, w.unread = next, nil
	} else if sameRows(got, next.rows()) {
		w.consolidate() // the rows cannot show whether its tombstones were committed
	}
}

func (w *world) split() {
	if len(w.model.rows()) == 0 {
		return
	}
	day, undo := fmt.Sprintf("%d-01-01", 2022+w.IntN(6)), w.IntN(5) == 0
	w.runKeepingRows(func(ctx context.Context, st lake.Store) error {
		if undo {
			_, err := split.Restore(ctx, st, name, split.Options{})
			return err
		}
		return splitAt(ctx, st, name, day)
	})
}

func (w *world) compact() {
	opts := compact.Options{Options: w.common().Options, Archive: w.IntN(2) == 0}
	w.runKeepingRows(func(ctx context.Context, st lake.Store) error {
		_, err := compact.Run(ctx, st, name, opts)
		return err
	})
}
