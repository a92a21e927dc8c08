package consolidate

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/lakearchive/lakearchive/consolidate/deltacsv"
	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/manifest"
)

// Which deltas follow a reset is decided by when they were written. Copying a lake
// changes the files' times, so two better sources overrule those.

// asFirstSeen gives each delta that has not grown since a run saw it the time that it
// had then, and returns them in that order.
func (m memory) asFirstSeen(deltas []lake.Entry) []lake.Entry {
	deltas = slices.Clone(deltas)
	for i, e := range deltas {
		if record, _ := m.of(e); record.Size == e.Size && !record.Written.IsZero() {
			deltas[i].Modified = record.Written
		}
	}
	slices.SortStableFunc(deltas, byTime)
	return deltas
}

func byTime(a, b lake.Entry) int { return a.Modified.Compare(b.Modified) }

// asDelivered gives the deltas the $DeliveredDateTime of their first rows, and returns
// them in that order, if that shows their own times to be wrong: it orders them
// otherwise, or since divides them only by it.
func asDelivered(ctx context.Context, st lake.Reader, name string, deltas []lake.Entry, since time.Time) ([]lake.Entry, error) {
	if len(deltas) < 2 {
		return deltas, nil
	}
	t, err := rewrite.ReadTable(ctx, st, name)
	if err != nil || t.DeliveredAt == "" {
		return deltas, err
	}
	dated := slices.Clone(deltas)
	err = work.Tasks(ctx, len(dated), work.Holding(4*firstRowBytes), func(ctx context.Context, i int) error {
		delivered, _, err := firstTimes(ctx, st, t, t.DeliveredAt, dated[i])
		dated[i].Modified = cmp.Or(delivered, dated[i].Modified)
		return err
	})
	if err != nil {
		return nil, err
	}
	isDivided := func(list []lake.Entry) bool {
		return list[0].Modified.Before(since) && !list[len(list)-1].Modified.Before(since)
	}
	if slices.IsSortedFunc(dated, byTime) && (!isDivided(dated) || isDivided(deltas)) {
		return deltas, nil
	}
	slices.SortStableFunc(dated, byTime)
	return dated, nil
}

// checkNoneCopiedBack refuses a new delta that changes a rebuilt company, though its rows were last
// changed before the reset. It is either the rest of that export, or a copy of an earlier delta.
func checkNoneCopiedBack(ctx context.Context, e *storedEntity, in *incoming, m memory, stray *versions, opts Options) error {
	defer stray.Free()
	if opts.AllowLate {
		return nil
	}
	replaced, err := findReplacedDeletions(ctx, e, stray)
	if err != nil {
		return err
	}
	doubtful := make([]string, len(in.deltas))
	err = work.Tasks(ctx, len(in.deltas), work.Holding(4*firstRowBytes), func(ctx context.Context, i int) error {
		d := in.deltas[i]
		if replaced[d.number] {
			doubtful[i] = d.Name
			return nil
		}
		reset := m.lastResetOfChanged(d, in.companies, e.exported)
		if reset.IsZero() || !d.delivered.Before(reset) {
			return nil
		}
		changed, err := lastChange(ctx, e.Store, e.Table, d.Entry)
		if !changed.IsZero() && changed.Before(reset) {
			doubtful[i] = d.Name
		}
		return err
	})
	doubtful = slices.DeleteFunc(doubtful, func(name string) bool { return name == "" })
	if err != nil || len(doubtful) == 0 {
		return err
	}
	if at := slices.IndexFunc(in.companies.list, func(c company) bool { return e.exported[c.key].silent }); at >= 0 {
		return askf("the rows of %s were last changed before company %q was dropped; if such a delta is an old one that was copied back, move it out of the folder; "+
			"if a company has been renamed to that name, %s; if a company that is new to the lake has taken it, run consolidate again with --entity %s --allow-late",
			strings.Join(doubtful, " and "), in.companies.list[at].name, e.resetAllAdvice(in.end()), e.Snapshot.Name)
	}
	return askf("the rows of %s were last changed before the reset that the last rebuild followed; "+
		"if such a delta is from before that reset and was copied back, move it out of the folder; "+
		"if Business Central has exported it since, as the rest of that reset or in a later one, run consolidate again with --entity %s --allow-late",
		strings.Join(doubtful, " and "), e.Snapshot.Name)
}

// lastResetOfChanged returns the latest time at which a company was reset for a rebuild, or dropped,
// among those that a delta changes and was not known to hold. It is zero if there is none.
func (m memory) lastResetOfChanged(d *delta, all *companies, exported map[string]exportedSoFar) (last time.Time) {
	for number, share := range d.shares {
		key := all.list[number].key
		reset := m.Companies[key].Reset
		if m.Companies[key].Dropped {
			if share.low > exported[key].newest {
				continue // a company that has taken the name has later timestamps
			}
			reset = m.Companies[key].Rebuilt
		}
		if _, known := d.before.Companies[key]; share.changes && !known && reset.After(last) {
			last = reset
		}
	}
	return last
}

// firstRowBytes is more than the reader's first batch, which is then never cut short.
const firstRowBytes = 2 << 20

// lastChange returns the latest SystemModifiedAt among a delta's first rows, or the zero time.
func lastChange(ctx context.Context, st lake.Reader, t *rewrite.Table, e lake.Entry) (time.Time, error) {
	modified, present := t.Definition.System(manifest.ModifiedAt)
	if !present {
		return time.Time{}, nil
	}
	_, latest, err := firstTimes(ctx, st, t, modified.Name, e)
	return latest, err
}

// firstTimes returns the time that a delta's first row has in a column, and the latest in its
// first batch. Either is zero if there is none.
func firstTimes(ctx context.Context, st lake.Reader, t *rewrite.Table, column string, e lake.Entry) (first, latest time.Time, err error) {
	errEnough := errors.New("the first rows have been read")
	place, _ := t.Index(column)
	typ := t.Columns[place].Type
	reader := deltacsv.Reader[int, [2]time.Time]{
		Store: st, Workers: 1,
		Bind: func(_ lake.Entry, names []string) ([]deltacsv.Field, int, error) {
			fields, field := slices.Repeat([]deltacsv.Field{{Type: rewrite.Text()}}, len(names)), slices.Index(t.Match(names), place)
			if field < 0 || typ.Kind != columnar.KindTimestamp {
				return nil, 0, errEnough
			}
			fields[field].Type = typ
			return fields, field, nil
		},
		Prepare: func(b *deltacsv.Batch, field int) (times [2]time.Time, err error) {
			defer b.Release()
			v, err := b.Vector(field)
			for row := 0; err == nil && row < b.Rows; row++ {
				if v.IsNull(row) {
					continue
				}
				value := typ.Time(v.Bytes(row))
				if row == 0 {
					times[0] = value
				}
				if value.After(times[1]) {
					times[1] = value
				}
			}
			return times, err
		},
		Emit: func(times [2]time.Time) error {
			first, latest = times[0], times[1]
			return errEnough
		},
	}
	e.Size = min(e.Size, firstRowBytes)
	_, err = reader.Read(ctx, []lake.Entry{e})
	// The merge reports a fault in the delta.
	if _, isBad := errors.AsType[*deltacsv.Error](err); isBad || errors.Is(err, errEnough) {
		err = nil
	}
	return first, latest, err
}
