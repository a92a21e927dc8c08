package intake

import (
	"context"
	"maps"
	"slices"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/partition"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// file is a new or a stored file, and what comparing its rows has shown.
type file struct {
	// File is as [Plan.AsTakenIn] gives it. seen, its partition to readers, and loose go by where it lies.
	entity.File
	seen         partition.Path
	isNew, loose bool
	in           *group

	// columns holds the comparedType of each column that rows can be compared by, under its
	// comparedName, and nested says that the file has others. days is known only if every
	// row of a new file has a date.
	columns map[string]columnar.Type
	nested  bool
	days    calendar.Range
	// schema and meaning, its [columnar.File.MeaningKey], are the file's form. schema is nil unless that was read.
	schema  *columnar.Schema
	meaning uint64

	overlap
	// hasNaN says that one of the compared values is NaN.
	hasNaN bool
	// otherBytes says that a new file differs from the earlier ones that have its footer.
	otherBytes bool
	leaves     bool
}

// group is a partition that has new files.
type group struct {
	partition   partition.Path
	new, stored []*file
	// spellings holds each way in which its files spell it once they are taken in, the new ones first.
	spellings []partition.Path
	// respelled says that its files lie in folders which readers take for different partitions.
	respelled bool
	// common names the columns that all compared files have, in types that can be compared.
	common []string
	// erased says that an erasure has destroyed rows or values here, and overwritten
	// that the producer has itself deleted or overwritten live files. emptied says
	// that it has deleted one.
	erased, overwritten, emptied bool
	// liveAnew holds the answer of [judge.hasLiveRowsAnew].
	liveAnew bool
	// mayHaveTwoVersions says that the new files are to be compared with each other.
	mayHaveTwoVersions bool
	// twice counts the rows that repeat another of their own file, and storedRows
	// those of all stored files.
	twice, storedRows int64
}

func (g *group) addSpelling(p partition.Path) {
	if !slices.Contains(g.spellings, p) {
		g.spellings = append(g.spellings, p)
	}
}

func rowsOf(files []*file) (rows int64) {
	for _, f := range files {
		rows += f.Rows
	}
	return rows
}

// isKnownEmpty reports whether f has no rows. Until it is identified, every file seems to have none.
func isKnownEmpty(f entity.File) bool { return f.Rows == 0 && f.Fingerprint != "" }

// identify reads the footers of those files that are not identified yet.
func identify(ctx context.Context, st lake.Reader, files []entity.File) error {
	return work.Requests(ctx, len(files), func(ctx context.Context, i int) error {
		if files[i].Fingerprint != "" {
			return nil
		}
		opened, err := files[i].Open(ctx, st)
		if err == nil {
			files[i] = files[i].Identified(opened)
		}
		return err
	})
}

// groups returns the partitions that have new files, in order.
func (p *Plan) groups() []*group {
	byPartition := map[partition.Path]*group{}
	var groups []*group
	files := p.Remaining()
	join := func(g *group, f entity.File) *file {
		joined := &file{File: p.AsTakenIn(f), isNew: p.isNew(f), in: g, seen: p.spelled.seen(f.Partition), loose: p.snapshot.Loose(f)}
		g.addSpelling(joined.Partition)
		g.respelled = g.respelled || len(g.new) > 0 && joined.seen != g.new[0].seen
		return joined
	}
	for _, f := range files {
		if !p.isNew(f) {
			continue
		}
		meant := p.spelled.meant(f.Partition)
		g := byPartition[meant]
		if g == nil {
			g = &group{partition: p.AsTakenIn(f).Partition}
			byPartition[meant], groups = g, append(groups, g)
		}
		g.new = append(g.new, join(g, f))
	}
	if len(groups) == 0 {
		return nil
	}
	for _, f := range files {
		if g := byPartition[p.spelled.meant(f.Partition)]; g != nil && !p.isNew(f) && !isKnownEmpty(f) {
			g.stored = append(g.stored, join(g, f))
		}
	}
	return groups
}

// hashFiles reads the rows of files, each by the columns and the hasher that hashing gives it. withForms has it read their forms too.
func hashFiles(ctx context.Context, st lake.Reader, files []*file, space *spill.Space, hashing func(*file) ([]string, hasher), withForms bool) (rowHashes, error) {
	hashes := rowHashes{spill.NewSorter[uint32](space), files}
	return hashes, work.Tasks(ctx, len(files), work.Holding(hashTaskBytes), func(ctx context.Context, i int) error {
		opened, release, err := hold(ctx, st, files[i].File)
		if err != nil {
			return err
		}
		defer release()
		if withForms {
			files[i].schema = opened.Schema.Stored()
			if files[i].meaning, err = opened.MeaningKey(ctx); err != nil {
				return err
			}
		}
		names, hash := hashing(files[i])
		return hashRows(ctx, opened, files[i].in.partition, names, hash, uint32(i), hashes.Add)
	})
}

// hold opens a file that is to be read from end to end.
func hold(ctx context.Context, st lake.Reader, f entity.File) (*columnar.File, func(), error) {
	opened, err := f.Open(ctx, st)
	if err != nil {
		return nil, nil, err
	}
	return opened.HoldIfRemote(ctx)
}

// filesToCompare leaves out the stored files whose dates no new file has, and
// settles the columns by which each group is compared.
func filesToCompare(ctx context.Context, st lake.Reader, stored *rule.Rule, groups []*group) ([]*file, error) {
	var files []*file
	for _, g := range groups {
		files = append(files, g.new...)
	}
	if err := readFooters(ctx, st, stored, files); err != nil {
		return nil, err
	}
	firstStored := len(files)
	for _, g := range groups {
		days := calendar.Range{Known: true}
		for _, f := range g.new {
			days = days.Join(f.days)
		}
		for _, f := range g.stored {
			apart := days.Known && f.Dates.Known && (f.Dates.Last < days.First || days.Last < f.Dates.First)
			if !apart {
				files = append(files, f)
			}
		}
	}
	if err := readFooters(ctx, st, stored, files[firstStored:]); err != nil {
		return nil, err
	}

	hasStored := map[*group]bool{}
	for _, g := range groups {
		g.common = slices.Sorted(maps.Keys(g.new[0].columns))
	}
	for _, f := range files {
		f.in.common = slices.DeleteFunc(f.in.common, func(name string) bool {
			t, has := f.columns[name]
			return !has || t != f.in.new[0].columns[name]
		})
		hasStored[f.in] = hasStored[f.in] || !f.isNew
	}
	return slices.DeleteFunc(files, func(f *file) bool { return !hasStored[f.in] && !f.in.mayHaveTwoVersions }), nil
}

// readFooters identifies files and finds their columns. With a rule, it also finds
// the days of new files.
func readFooters(ctx context.Context, st lake.Reader, stored *rule.Rule, files []*file) error {
	return work.Requests(ctx, len(files), func(ctx context.Context, i int) error {
		f := files[i]
		opened, err := f.Open(ctx, st)
		if err != nil {
			return err
		}
		f.File, f.columns = f.Identified(opened), map[string]columnar.Type{}
		for _, c := range opened.Schema.Stored().Columns {
			if _, twice := f.columns[comparedName(c)]; c.Nested || twice {
				f.nested = true
			} else {
				f.columns[comparedName(c)] = comparedType(c.Type)
			}
		}
		if f.isNew && stored != nil {
			f.days = daysOf(opened, *stored)
		}
		return nil
	})
}

// daysOf returns the days of a file, if its footer shows that no row lacks one.
func daysOf(f *columnar.File, stored rule.Rule) calendar.Range {
	column, ok := rule.FindColumn(f.Schema, stored.Column)
	router, err := stored.Bind(f.Schema)
	if !ok || err != nil { // the split reports a rule that does not suit the file
		return calendar.Range{}
	}
	for group := range f.Groups {
		if bounds, ok := f.Bounds(group, column); !ok || bounds.Nulls > 0 {
			return calendar.Range{}
		}
	}
	return router.FooterDates(f)
}

func (f *file) hasFormOf(stored *file) bool {
	return stored.schema != nil && f.meaning == stored.meaning && f.schema.Equal(stored.schema)
}

// comparedInFull reports whether the hashes cover every value of the file.
func (f *file) comparedInFull() bool { return !f.nested && len(f.columns) == len(f.in.common) }
