package compact

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/partition"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/rule"
)

// Weights of files, as shares of a full one.
const (
	lightest, heaviest = 0.25, 1.5
	// Updates mostly hit the newest rows, and each rewrites a whole file. So the
	// last file of the live side is cut into parts of this weight.
	recentWeight = 0.125
)

// survey is what compaction needs to know of one file.
type survey struct {
	*rewrite.File
	first, last int32 // days; a blank date sorts last
	// firstRows and lastRows count the rows of those two days.
	firstRows, lastRows int64
	// inOrder says that the file needs no rewriting for its own sake.
	inOrder bool
	// weight is the file's share of a full compacted file.
	weight float64
	// meaning is the file's [columnar.File.MeaningKey].
	meaning uint64
}

// family is the files whose rows may share a file: their partition, types,
// ordered categories, labels and calendar agree.
type family struct {
	schema *columnar.Schema
	files  []*survey
	rows   map[int32]int64 // by day
}

// batch is files whose rows are sorted together, and cut into new files.
type batch struct {
	schema *columnar.Schema
	files  []*survey
	// days lists the days that have rows, and starts how many rows come before each.
	days   []int32
	starts []int64
	// ends holds, for each new file, how many rows come before its end.
	ends []int64
}

func (b *batch) sources() []*rewrite.File {
	files := make([]*rewrite.File, len(b.files))
	for i, f := range b.files {
		files[i] = f.File
	}
	return files
}

// errNested says that a file's rows cannot be sorted, since that takes one value
// of each column for each row.
var errNested = errors.New("the file has nested columns")

// plan decides which files are rewritten, and where the new ones are cut. It also
// names the files that stay as they are because they have nested columns.
func (c *compaction) plan(ctx context.Context, sources []*rewrite.File) (batches []*batch, nested []string, err error) {
	var (
		mu          sync.Mutex
		families    []*family
		byPartition = map[partition.Path][]*family{}
	)
	err = rewrite.Each(ctx, sources, func(ctx context.Context, s *rewrite.File) error {
		file, schema, rows, err := c.survey(ctx, s)
		mu.Lock()
		defer mu.Unlock()
		if errors.Is(err, errNested) {
			nested = append(nested, s.Name)
			return nil
		}
		if err != nil {
			return err
		}
		alike := byPartition[s.Partition]
		i := slices.IndexFunc(alike, func(f *family) bool { return f.files[0].meaning == file.meaning && f.schema.Equal(schema) })
		if i < 0 {
			i, alike = len(alike), append(alike, &family{schema: schema, rows: map[int32]int64{}})
			byPartition[s.Partition], families = alike, append(families, alike[i])
		}
		alike[i].files = append(alike[i].files, file)
		for day, n := range rows {
			alike[i].rows[day] += n
		}
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	for _, f := range families {
		batches = append(batches, f.batches(c.side == entity.Live, c.yearOf)...)
	}
	return batches, nested, nil
}

// yearOf returns a day's fiscal year. The live side has no need to keep years apart.
func (c *compaction) yearOf(day int32) int {
	if c.side == entity.Live {
		return 0
	}
	return calendar.YearOf(day, c.yearStart)
}

// survey reads a file's dates. It also returns the schema that the file's rows
// should have, and how many there are of each day.
func (c *compaction) survey(ctx context.Context, s *rewrite.File) (*survey, *columnar.Schema, map[int32]int64, error) {
	groups, err := s.Groups(ctx)
	if err != nil {
		return nil, nil, nil, err
	}
	f := groups[0].Opened
	if !f.Schema.Flat() {
		return nil, nil, nil, errNested
	}
	if err := f.CheckRewritable(); err != nil {
		return nil, nil, nil, err
	}
	schema := c.SchemaFor(s, f.Schema)
	file := &survey{File: s, first: math.MaxInt32, last: math.MinInt32, inOrder: c.FitOf(s) == rewrite.Fit{} && len(f.Groups) == 1}
	file.inOrder = file.inOrder && s.Zstd == c.zstd
	if file.meaning, err = f.MeaningKey(ctx); err != nil {
		return nil, nil, nil, err
	}
	var plainBytes int64
	for _, g := range f.Groups {
		plainBytes += g.UncompressedBytes
	}
	// Sorting holds columns uncompressed, and several bytes for each row.
	full := float64(c.fileBytes)
	file.weight = max(float64(s.Size)/full, float64(plainBytes)/(2*full), float64(s.Rows)/(full/64))

	rows := map[int32]int64{}
	for _, g := range groups {
		days, err := c.daysOf(ctx, g)
		if err != nil {
			return nil, nil, nil, err
		}
		for len(days) > 0 {
			day, n := days[0], 1
			for n < len(days) && days[n] == day {
				n++
			}
			file.inOrder = file.inOrder && day >= file.last
			file.first, file.last = min(file.first, day), max(file.last, day)
			rows[day], days = rows[day]+int64(n), days[n:]
		}
	}
	file.inOrder = file.inOrder && c.yearOf(file.first) == c.yearOf(file.last)
	file.firstRows, file.lastRows = rows[file.first], rows[file.last]
	return file, schema, rows, nil
}

// daysOf returns the day of each row of a row group.
func (c *compaction) daysOf(ctx context.Context, g rewrite.RowGroup) ([]int32, error) {
	router, err := c.order.Bind(g.Opened.Schema)
	if err != nil {
		return nil, err
	}
	if len(router.Columns()) == 0 {
		return slices.Repeat([]int32{calendar.Blank}, g.Rows()), nil
	}
	var (
		days    = make([]int32, 0, min(g.Rows(), 1<<20))
		routing rule.Routing
	)
	err = g.Opened.Scan(ctx, g.Index, router.Columns(), func(batch []columnar.Vector) error {
		if err := router.Route(batch[0].Len(), batch, &routing); err != nil {
			return fmt.Errorf("read %s: %w", g.Opened.Entry.Name, err)
		}
		days = append(days, routing.Days...)
		return nil
	})
	return days, err
}

// batches leaves alone each file that is in order, overlapped by no other, and
// of a fair size or else all there is of its year. The files between two such make a batch.
func (f *family) batches(live bool, yearOf func(day int32) int) []*batch {
	slices.SortFunc(f.files, func(a, b *survey) int {
		return cmp.Or(cmp.Compare(a.first, b.first), cmp.Compare(a.last, b.last), cmp.Compare(a.Name, b.Name))
	})
	var (
		batches []*batch
		from    int
		reach   = int32(math.MinInt32) // the last day of the files so far
	)
	closeBatch := func(to int) {
		files := f.files[from:to]
		recent := live && to == len(f.files)
		if len(files) > 0 && !isCompact(files, recent) {
			b := &batch{schema: f.schema, files: files}
			b.cut(f.rowsOf(files), recent, yearOf)
			batches = append(batches, b)
		}
		from = to + 1
	}
	for i, file := range f.files {
		apart := file.first >= reach && (i+1 == len(f.files) || f.files[i+1].first >= file.last)
		wholeYear := !live && (i == 0 || yearOf(reach) < yearOf(file.first)) && (i+1 == len(f.files) || yearOf(f.files[i+1].first) > yearOf(file.last))
		if apart && file.inOrder && (lightest <= file.weight || wholeYear) && file.weight <= heaviest {
			closeBatch(i)
		}
		reach = max(reach, file.last)
	}
	closeBatch(len(f.files))
	return batches
}

func weightOf(files []*survey) (weight float64) {
	for _, f := range files {
		weight += f.weight
	}
	return weight
}

// isCompact reports whether files are much as a compaction would leave them.
func isCompact(files []*survey, recent bool) bool {
	for i, f := range files {
		if !f.inOrder || i > 0 && f.first < files[i-1].last || len(files) > 1 && (!recent || f.weight < recentWeight/8) {
			return false
		}
	}
	return weightOf(files) <= heaviest
}

// rowsOf counts the rows of a batch by day. Files outside it can share only its
// first and last day, so on the others the family's count is the batch's.
func (f *family) rowsOf(files []*survey) map[int32]int64 {
	first, last := files[0].first, files[0].last
	for _, file := range files {
		last = max(last, file.last)
	}
	rows := map[int32]int64{}
	for day, n := range f.rows {
		if first < day && day < last {
			rows[day] = n
		}
	}
	for _, file := range files {
		if file.first == first || file.first == last {
			rows[file.first] += file.firstRows
		}
		if file.last == last && file.last != file.first {
			rows[last] += file.lastRows
		}
	}
	return rows
}

// cut decides where the new files end, given the rows of each day.
func (b *batch) cut(rows map[int32]int64, recent bool, yearOf func(day int32) int) {
	var total int64
	for _, day := range slices.Sorted(maps.Keys(rows)) {
		b.days, b.starts, total = append(b.days, day), append(b.starts, total), total+rows[day]
	}
	weight := weightOf(b.files)
	var yearStart int64
	for i, day := range b.days {
		if i+1 == len(b.days) || yearOf(b.days[i+1]) != yearOf(day) {
			yearEnd := b.starts[i] + rows[day]
			b.divide(yearStart, yearEnd, weight*float64(yearEnd-yearStart)/float64(total))
			yearStart = yearEnd
		}
	}
	if recent {
		var from int64
		if b.ends = b.ends[:len(b.ends)-1]; len(b.ends) > 0 {
			from = b.ends[len(b.ends)-1]
		}
		b.divide(from, total, weight*float64(total-from)/float64(total)/recentWeight)
	}
}

// divide cuts a range of rows into files of about equal size, which end with a
// year, a month or a day where one is near.
func (b *batch) divide(from, to int64, files float64) {
	count := max(1, min(int64(math.Ceil(files)), to-from))
	leeway := (to - from) / count / 6
	for n := int64(1); n < count; n++ {
		ideal := from + (to-from)*n/count
		end, best := ideal, 0
		first, _ := slices.BinarySearch(b.starts, ideal-leeway)
		for i := max(first, 1); i < len(b.days) && b.starts[i] <= ideal+leeway; i++ {
			nearer := max(b.starts[i]-ideal, ideal-b.starts[i]) < max(end-ideal, ideal-end)
			if rank := boundaryRank(b.days[i-1], b.days[i]); rank > best || rank == best && nearer {
				end, best = b.starts[i], rank
			}
		}
		b.ends = append(b.ends, end)
	}
	b.ends = append(b.ends, to)
}

// boundaryRank says how likely a cutoff is to fall between two days.
func boundaryRank(before, after int32) int {
	const secondsPerDay = 24 * 60 * 60
	a, b := time.Unix(int64(before)*secondsPerDay, 0).UTC(), time.Unix(int64(after)*secondsPerDay, 0).UTC()
	switch {
	case a.Year() != b.Year():
		return 3
	case a.Month() != b.Month():
		return 2
	}
	return 1
}
