package compact

import (
	"cmp"
	"context"
	"io"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// The sort has two passes. The first deals each file's rows out into scratch
// pieces, one for each new file. The second sorts each new file's pieces, and
// writes them a column at a time.
const (
	// dealWidth is how many pieces one pass over a file writes.
	dealWidth = 32
	// openChunks bounds the footers that a sort holds, by their column chunks.
	openChunks = 20_000
)

// newFile is a compacted file that has been staged.
type newFile struct {
	bytes int64
	// id is how the key index knows it, if there is an index.
	id string
}

// rewriteAll rewrites small batches side by side, since a dataset may have one for
// each of thousands of partitions. A large one has all the workers to itself.
func (c *compaction) rewriteAll(ctx context.Context, batches []*batch) ([]newFile, error) {
	// Sorting holds a batch in memory, in a form that is not compressed.
	const smallBytes, expansion, overheadBytes = 4 << 20, 8, 1 << 20
	written := make([][]newFile, len(batches))
	var small []int
	for i, b := range batches {
		if rewrite.SizeOf(b.sources()) <= smallBytes && c.Index == nil {
			small = append(small, i)
			continue
		}
		var err error
		if written[i], err = c.rewrite(ctx, b); err != nil {
			return nil, err
		}
	}
	held := func(n int) int64 { return overheadBytes + expansion*rewrite.SizeOf(batches[small[n]].sources()) }
	err := work.Tasks(ctx, len(small), held, func(ctx context.Context, n int) (err error) {
		written[small[n]], err = c.rewrite(ctx, batches[small[n]])
		return err
	})
	return slices.Concat(written...), err
}

// rewrite stages the new files of a batch, and drops the old.
func (c *compaction) rewrite(ctx context.Context, b *batch) ([]newFile, error) {
	d := dealer{compaction: c, batch: b, dealt: make([]atomic.Int64, len(b.days)), pieces: make([][]piece, len(b.ends))}
	held := func(i int) int64 { return columnar.FilterBytes(c.Store, b.files[i].Size) }
	if err := work.Tasks(ctx, len(b.files), held, d.deal); err != nil {
		return nil, err
	}
	var written []newFile
	for _, pieces := range d.pieces {
		slices.SortStableFunc(pieces, func(a, b piece) int { return cmp.Compare(a.from, b.from) })
		files := make([]*rewrite.File, len(pieces))
		for i, p := range pieces {
			files[i] = p.File
		}
		file, err := c.sortPieces(ctx, b, files)
		if err != nil {
			return nil, err
		}
		written = append(written, file)
	}
	for _, f := range b.files {
		c.Replaced(f.File)
	}
	return written, nil
}

// dealer is the first pass.
type dealer struct {
	*compaction
	batch *batch
	dealt []atomic.Int64 // rows so far, of each of the batch's days

	mu     sync.Mutex
	pieces [][]piece // by new file
}

// piece is the rows that one of the batch's files gives to one new file.
type piece struct {
	*rewrite.File
	from int
}

// deal divides the rows of one of the batch's files among the new files.
func (d *dealer) deal(ctx context.Context, source int) error {
	s := d.batch.files[source]
	defer work.Advance(ctx, s.Size)
	defer s.Free()
	first, last := d.reach(s)
	if first == last {
		copied, err := d.Download(ctx, s.File)
		if err == nil {
			d.keep(first, piece{copied, source})
		}
		return err
	}
	f, err := s.Open(ctx)
	if err != nil {
		return err
	}
	// A row's new file must be the same in each pass over a row group.
	for _, groups := range f.Pieces() {
		targets := map[int][]int32{}
		for from := first; from <= last; from += dealWidth {
			if err := d.dealSome(ctx, source, f, groups, targets, from, min(dealWidth, last+1-from)); err != nil {
				return err
			}
		}
	}
	return nil
}

// reach returns the first and last new file that can get rows of a file.
func (d *dealer) reach(file *survey) (first, last int) {
	b := d.batch
	from, _ := slices.BinarySearch(b.days, file.first)
	to, _ := slices.BinarySearch(b.days, file.last)
	if last = len(b.ends) - 1; to+1 < len(b.days) {
		last = b.fileAt(b.starts[to+1] - 1)
	}
	return b.fileAt(b.starts[from]), last
}

// fileAt returns the new file of the row that has so many before it.
func (b *batch) fileAt(position int64) int {
	i, _ := slices.BinarySearch(b.ends, position+1)
	return i
}

// dealSome writes the pieces of count new files, starting with from.
func (d *dealer) dealSome(ctx context.Context, source int, f *columnar.File, groups columnar.GroupRange, targets map[int][]int32, from, count int) error {
	logs, outs := make([]*spill.Log, count), make([]io.Writer, count)
	for i := range logs {
		logs[i] = d.Space.NewLog()
		outs[i] = logs[i]
	}
	summaries, err := f.Filter(ctx, columnar.FilterOptions{Groups: groups, Route: func(group int) (route []byte, err error) {
		if targets[group] == nil {
			if targets[group], err = d.targetsOf(ctx, rewrite.RowGroup{Opened: f, Index: group}); err != nil {
				return nil, err
			}
		}
		route = make([]byte, len(targets[group]))
		for row, target := range targets[group] {
			if route[row] = columnar.Drop; from <= int(target) && int(target) < from+count {
				route[row] = byte(int(target) - from)
			}
		}
		return route, nil
	}}, outs...)
	if err != nil {
		return err
	}
	for i, summary := range summaries {
		if summary.Rows == 0 {
			continue
		}
		written, err := d.Written(f.Entry.Name, f.Schema, logs[i], summary)
		if err != nil {
			return err
		}
		d.keep(from+i, piece{written, source})
	}
	return nil
}

// targetsOf returns the new file of each row. A day that is cut in two fills its
// files in turn.
func (d *dealer) targetsOf(ctx context.Context, g rewrite.RowGroup) ([]int32, error) {
	b := d.batch
	targets, err := d.daysOf(ctx, g)
	fileOfDay := map[int32]int32{} // of the days that are not cut
	for row, day := range targets {
		file, known := fileOfDay[day]
		if !known {
			i, _ := slices.BinarySearch(b.days, day)
			file = int32(b.fileAt(b.starts[i]))
			if end := b.ends[file]; int(file) == len(b.ends)-1 || i+1 < len(b.days) && b.starts[i+1] <= end {
				fileOfDay[day] = file
			} else {
				file = int32(b.fileAt(b.starts[i] + d.dealt[i].Add(1) - 1))
			}
		}
		targets[row] = file
	}
	return targets, err
}

func (d *dealer) keep(file int, p piece) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.pieces[file] = append(d.pieces[file], p)
}

// sortPieces is the second pass, for one new file.
func (c *compaction) sortPieces(ctx context.Context, b *batch, pieces []*rewrite.File) (newFile, error) {
	defer work.Advance(ctx, rewrite.SizeOf(pieces))
	for width := max(openChunks/len(b.schema.Columns), 2); len(pieces) > width; {
		var fewer []*rewrite.File
		for some := range slices.Chunk(pieces, width) {
			joined, err := c.joinPieces(ctx, b.schema, some)
			if err != nil {
				return newFile{}, err
			}
			fewer = append(fewer, joined)
		}
		pieces = fewer
	}

	defer rewrite.FreeAll(pieces)
	like := entity.File{Side: c.side, Partition: b.files[0].Partition}
	for _, p := range pieces {
		p.Partition = like.Partition // its keys may give the date
	}
	groups, err := rewrite.OpenGroups(ctx, pieces)
	if err != nil {
		return newFile{}, err
	}
	picks, dates, err := c.byDay(ctx, groups)
	if err != nil {
		return newFile{}, err
	}
	if dates.First == "" && like.Partition != "" && len(groups) > 0 { // the folders may give the date, and no column
		router, err := c.order.Bind(groups[0].Opened.Schema)
		if err != nil {
			return newFile{}, err
		}
		dates = router.FooterDates(groups[0].Opened)
	}
	staged, err := c.Stage(ctx, like, c.Gather(ctx, b.schema, groups, picks))
	if err == nil {
		staged.Dates = dates
		c.Run.Place(staged, c.side)
	}
	file := newFile{bytes: staged.Size}
	if err == nil && c.Index != nil {
		file.id, err = c.IndexNew(ctx, staged, b.schema, pieces)
	}
	return file, err
}

// joinPieces makes one piece of many.
func (c *compaction) joinPieces(ctx context.Context, schema *columnar.Schema, pieces []*rewrite.File) (*rewrite.File, error) {
	defer rewrite.FreeAll(pieces)
	groups, err := rewrite.OpenGroups(ctx, pieces)
	if err != nil {
		return nil, err
	}
	return c.Scratch(pieces[0].Name, schema, c.Gather(ctx, schema, groups, rewrite.AllRows(groups)))
}

// byDay picks every row of groups in order of date, by a counting sort. Rows of
// one day keep their order. It also returns the span of the dates.
func (c *compaction) byDay(ctx context.Context, groups []rewrite.RowGroup) ([]columnar.Pick, calendar.Range, error) {
	days := make([][]int32, len(groups))
	err := work.Tasks(ctx, len(groups), work.Holding(0), func(ctx context.Context, i int) (err error) {
		days[i], err = c.daysOf(ctx, groups[i])
		return err
	})
	if err != nil {
		return nil, calendar.Range{}, err
	}
	next := map[int32]int{} // at first the rows of each day, and then where its next row goes
	for _, some := range days {
		for _, day := range some {
			next[day]++
		}
	}
	total, dates := 0, calendar.Range{Known: true}
	for _, day := range slices.Sorted(maps.Keys(next)) {
		next[day], total = total, total+next[day]
		if day != calendar.Blank {
			dates.First, dates.Last = cmp.Or(dates.First, calendar.DayAt(day)), calendar.DayAt(day)
		}
	}
	picks := make([]columnar.Pick, total)
	for group, some := range days {
		for row, day := range some {
			picks[next[day]] = columnar.Pick{Batch: uint32(group), Row: uint32(row)}
			next[day]++
		}
	}
	return picks, dates, nil
}
