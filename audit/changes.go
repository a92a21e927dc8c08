package audit

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/scan"
	"github.com/lakearchive/lakearchive/manifest"
)

// mostChanges of each of the two sorts bound a receipt's memory. lakearchive find
// shows any others.
const mostChanges = 2000

// Change is one archived row that a run added, changed or took out.
type Change struct {
	Run string `json:"run"`
	// Kind is inserted, restored, updated, deleted or duplicate. It is empty where format 1
	// set the row aside. A live row that an update took to the archive counts as inserted.
	Kind    entity.Reason `json:"kind"`
	Company string        `json:"company,omitempty"`
	// Row is the primary key, or else the systemId.
	Row  string `json:"row"`
	Date string `json:"date,omitempty"`
	// Values holds the columns that an update changed. Of a row that came or went,
	// it holds all that have a value.
	Values []ValueChange `json:"values"`
	// Caution is set if the lake cannot show exactly what the run wrote.
	Caution string `json:"caution,omitempty"`
}

// ValueChange has nil for a null, and for a row that was not there.
type ValueChange struct {
	Column string  `json:"column"`
	Old    *string `json:"old"`
	New    *string `json:"new"`
}

// findChanges pairs each row that was set aside from the archive with its next
// version, and looks up the rows that runs have added to the archive.
func (v *Verdict) findChanges(ctx context.Context, stored []entity.File) ([]Change, error) {
	s := v.subject
	old, err := v.leftTheArchive(ctx)
	if err != nil {
		return nil, err
	}
	arrivals := latestArrivals(v.History)
	wanted := map[uint64]bool{}
	for _, a := range arrivals {
		wanted[a.hash] = true
	}
	for _, row := range old {
		if key, ok := s.keyOf(row); ok && row.Reason == entity.Updated {
			wanted[key.Hi] = true
		}
	}
	versions, err := v.readVersionsOf(ctx, wanted, stored)
	if err != nil {
		return nil, err
	}

	changes, known := []Change{}, v.newProvenance(old, wanted)
	for _, row := range old {
		if row.Reason != entity.Updated {
			changes = append(changes, s.describeChange(row.Run, row.Reason, &row, nil))
			continue
		}
		key, _ := s.keyOf(row) // only a row with a key can be updated
		result, caution := known.resultOf(row.Run, key.Hi, &row, versions[key.Hi])
		change := s.describeChange(row.Run, row.Reason, &row, result)
		change.Caution = cmp.Or(caution, cautionAboutBlanks(change, v.History))
		changes = append(changes, change)
	}
	for _, a := range arrivals {
		if result, caution := known.resultOf(a.run, a.hash, nil, versions[a.hash]); result != nil {
			change := s.describeChange(a.run, a.kind, nil, result)
			change.Caution = caution
			changes = append(changes, change)
		}
	}
	slices.SortStableFunc(changes, func(a, b Change) int { return strings.Compare(a.Run, b.Run) })
	return changes, nil
}

// cautionAboutBlanks keeps a value that was erased in only one of two versions from
// passing for the source's change.
func cautionAboutBlanks(change Change, history []entity.Record) string {
	for _, record := range history {
		if record.Destruction == nil || record.Run < change.Run {
			continue
		}
		for _, value := range change.Values {
			isErased := func(column string) bool { return rewrite.HoldsValuesOf(value.Column, column) }
			if (value.Old == nil || value.New == nil) && slices.ContainsFunc(record.Destruction.Columns, isErased) {
				return wasBlanked
			}
		}
	}
	return ""
}

// An arrival is a row that a run put in the archive, by the hash of its key.
type arrival struct {
	run  string
	kind entity.Reason
	hash uint64
}

func latestArrivals(history []entity.Record) (arrivals []arrival) {
	for _, record := range history {
		kind := entity.Inserted
		if record.Account != nil && record.Account.In[entity.Restored].Archive > 0 {
			kind = entity.Restored
		}
		for _, hash := range record.LateRows {
			arrivals = append(arrivals, arrival{record.Run, kind, hash})
		}
	}
	return arrivals[max(0, len(arrivals)-mostChanges):]
}

// leftTheArchive reads the latest rows that were set aside from the archive one by one.
func (v *Verdict) leftTheArchive(ctx context.Context) ([]scan.StoredRow, error) {
	isChange := func(why entity.Reason) bool { return why == "" || slices.Contains(changeReasons(), why) }
	order := make([]int, len(v.removed.Files))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return entity.ByRemoval(v.removed.Files[b], v.removed.Files[a]) })

	var rows []scan.StoredRow
	for _, i := range order {
		file := v.removed.Files[i]
		if file.Side != entity.Archive || !isChange(file.Reason) || len(rows) >= mostChanges {
			continue
		}
		f, err := v.removed.Open(ctx, i)
		if err != nil {
			return nil, err
		}
		var numbers []int64
		for row := max(0, f.Rows-int64(mostChanges-len(rows))); row < f.Rows; row++ {
			numbers = append(numbers, row)
		}
		more, err := scan.ReadRows(ctx, file, f, numbers)
		if err != nil {
			return nil, err
		}
		rows = append(rows, slices.DeleteFunc(more, func(row scan.StoredRow) bool { return !isChange(row.Reason) })...)
	}
	return rows, nil
}

// readVersionsOf returns the versions of each wanted key in the order in which they
// were set aside, and otherwise newest first.
func (v *Verdict) readVersionsOf(ctx context.Context, wanted map[uint64]bool, stored []entity.File) (map[uint64][]scan.StoredRow, error) {
	versions := map[uint64][]scan.StoredRow{}
	if len(wanted) == 0 {
		return versions, nil
	}
	likely := keyindex.NewFilter(int64(len(wanted)))
	for hash := range maps.Keys(wanted) {
		likely.Add(hash)
	}
	var mu sync.Mutex
	read := func(ctx context.Context, source scan.Source, file entity.File, f *columnar.File) error {
		var (
			numbers []int64
			hashes  []uint64
		)
		err := source.Keys(ctx, f, func(rows []scan.KeyedRow) error {
			for _, row := range rows {
				if likely.MayHold(row.Key.Hi) && wanted[row.Key.Hi] {
					numbers, hashes = append(numbers, row.Number), append(hashes, row.Key.Hi)
				}
			}
			return nil
		})
		if err != nil || len(numbers) == 0 {
			return err
		}
		rows, err := scan.ReadRows(ctx, file, f, numbers)
		mu.Lock()
		defer mu.Unlock()
		for i, row := range rows {
			versions[hashes[i]] = append(versions[hashes[i]], row)
		}
		return err
	}
	for _, source := range []scan.Source{v.subject.source.With(stored), v.removed} {
		err := source.EachFile(ctx, func(ctx context.Context, i int) error {
			f, err := source.Open(ctx, i)
			if err != nil {
				return err
			}
			return read(ctx, source, source.Files[i], f)
		})
		if err != nil {
			return nil, err
		}
	}
	for _, rows := range versions {
		slices.SortFunc(rows, func(a, b scan.StoredRow) int {
			return cmp.Or(strings.Compare(setAsideBy(a), setAsideBy(b)), cmp.Compare(timestampOf(b), timestampOf(a)), strings.Compare(a.File, b.File))
		})
	}
	return versions, nil
}

// systemText returns a row's value in a system column, under whichever name it has.
func systemText(row scan.StoredRow, system manifest.System) string {
	return row.Text(scan.SystemName(row.Columns, system))
}

// timestampOf returns 0 for a row that has none.
func timestampOf(row scan.StoredRow) int64 {
	timestamp, _ := strconv.ParseInt(systemText(row, manifest.Timestamp), 10, 64)
	return timestamp
}

func (s *subject) keyOf(row scan.StoredRow) (keyindex.Key, bool) {
	return keyindex.KeyOf([]byte(systemText(row, manifest.SystemID)), keyindex.CompanyOf([]byte(systemText(row, manifest.Company))))
}

// describeChange takes nil for the version that there is not.
func (s *subject) describeChange(run string, kind entity.Reason, before, after *scan.StoredRow) Change {
	row := *cmp.Or(before, after)
	change := Change{Run: run, Kind: kind, Company: systemText(row, manifest.Company), Row: systemText(row, manifest.SystemID), Values: []ValueChange{}}
	if key := s.source.Definition.PrimaryKey(); len(key) > 0 {
		var parts []string
		for _, name := range key {
			parts = append(parts, name+" = "+row.Text(nameIn(&row, name)))
		}
		change.Row = strings.Join(parts, ", ")
	}
	if s.State.Rule != nil {
		change.Date = row.Text(nameIn(&row, s.State.Rule.Column))
	}

	if kind == entity.Updated && after == nil {
		return change // it would seem to have cleared every column
	}
	change.Values = differences(before, after)
	return change
}

// differences compares two versions of a row, one of which may be nil.
func differences(before, after *scan.StoredRow) []ValueChange {
	values := []ValueChange{}
	columns := cmp.Or(after, before).Columns
	if before != nil && after != nil {
		gone := slices.DeleteFunc(slices.Clone(before.Columns), func(name string) bool { return nameIn(after, name) != "" })
		columns = slices.Concat(columns, gone)
	}
	for _, column := range columns {
		value := ValueChange{Column: column}
		if before != nil {
			value.Old = before.Values[nameIn(before, column)]
		}
		if after != nil {
			value.New = after.Values[column]
		}
		if !sameValue(value.Old, value.New) {
			values = append(values, value)
		}
	}
	return values
}

// nameIn returns the caption that a version of a row has for a column, or "".
func nameIn(row *scan.StoredRow, column string) string {
	if _, ok := row.Values[column]; ok {
		return column
	}
	if at := slices.IndexFunc(row.Columns, func(name string) bool { return manifest.SameField(name, column) }); at >= 0 {
		return row.Columns[at]
	}
	return ""
}

// sameValue counts a null as a blank, and lets a number have gained decimal places.
func sameValue(a, b *string) bool {
	x, y := *cmp.Or(a, new(string)), *cmp.Or(b, new(string))
	if len(x) > len(y) {
		x, y = y, x
	}
	extra, isPrefix := strings.CutPrefix(y, x)
	return x == y || isPrefix && strings.Contains(x, ".") && strings.Trim(extra, "0") == "" && strings.Trim(x, "-.0123456789") == ""
}
