package intake

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/partition"
)

// fewestInACopy is the number of rows from which two equal files are no coincidence.
const fewestInACopy = 10

// takeOutCopies adds to Repeats the new files that have the bytes of another new file
// in their partition, as a job that is tried again leaves them. They would be repeats
// if a run had come between the two. If new names mean new rows, it stops at such a file instead.
func (p *Plan) takeOutCopies(ctx context.Context, st lake.Reader) error {
	copies, err := findCopies(ctx, st, slices.DeleteFunc(slices.Clone(p.snapshot.Files), func(f entity.File) bool { return !p.isNew(f) }), p.isNew)
	for _, c := range copies {
		if p.newNamesAdd() {
			return lake.Mark(fmt.Errorf("%s is an exact copy of the new file %s; if their producer wrote the same rows twice, take one away; "+
				"if both hold rows of their own, run %s with --rewritten %s%s", c.Name, c.of, p.command(), Add, p.otherNewFiles(c.names())), ErrRepeats)
		}
		if c.Rows >= fewestInACopy { // checkOneVersion asks about the others
			p.Repeats, p.leaving[c.Name] = append(p.Repeats, c.File), true
		}
	}
	return err
}

// exactCopy is a file with rows that has the bytes of another in its partition.
type exactCopy struct {
	entity.File
	of string
}

func (c exactCopy) names() map[string]bool { return map[string]bool{c.Name: true, c.of: true} }

// findCopies returns the wanted files that are copies of others. Of equal files that are all wanted,
// the first counts as the original. It reuses the memory of files.
func findCopies(ctx context.Context, st lake.Reader, files []entity.File, wanted func(entity.File) bool) ([]exactCopy, error) {
	// Each step reads only the files that the cheaper one before could not tell apart.
	files = withLookalikes(files, wanted, func(entity.File) string { return "" })
	if err := identify(ctx, st, files); err != nil {
		return nil, err
	}
	files = withLookalikes(files, wanted, func(f entity.File) string { return f.Fingerprint })
	files = slices.Concat(slices.DeleteFunc(slices.Clone(files), wanted), slices.DeleteFunc(files, func(f entity.File) bool { return !wanted(f) }))
	hashes := make([]string, len(files))
	err := work.Requests(ctx, len(files), func(ctx context.Context, i int) (err error) {
		hashes[i], err = files[i].ReadHash(ctx, st)
		return err
	})
	if err != nil {
		return nil, err
	}
	var copies []exactCopy
	first := map[likeness]string{}
	for i, f := range files {
		content := likeness{f.Partition, f.Size, hashes[i]}
		if first[content] == "" {
			first[content] = f.Name
		} else if f.Rows > 0 && wanted(f) {
			copies = append(copies, exactCopy{f, first[content]})
		}
	}
	return copies, nil
}

// checkOneVersion refuses new files that mostly repeat each other, as when a job has written a partition
// twice under new names. Had a run come between them, the later one would have replaced the earlier.
func (j judge) checkOneVersion(g *group) error {
	if !g.mayHaveTwoVersions || j.answers.Rewritten == Add {
		return nil
	}
	replacesAll := j.answers.Rewritten == Replace && !g.isOnlyRepeated()
	alsoNew := func(f *file) int64 {
		if replacesAll {
			return f.alsoNewAtFirst // even a repeat is taken in
		}
		return f.alsoNew
	}
	replacedRows := rowsOf(slices.DeleteFunc(slices.Clone(g.stored), func(f *file) bool { return !f.leaves }))
	for _, f := range g.new {
		mostly := 2*alsoNew(f) > f.Rows || replacedRows > 0 && 2*alsoNew(f) > replacedRows
		if !mostly || alsoNew(f) <= chanceFactor*g.twice || !f.valuesCompared() {
			continue
		}
		others := slices.DeleteFunc(slices.Clone(g.new), func(other *file) bool { return other == f })
		other := slices.MaxFunc(others, func(a, b *file) int { return cmp.Compare(alsoNew(a), alsoNew(b)) })
		ifBothCount := fmt.Sprintf("run %s with --rewritten %s%s", j.command(), Add, j.otherNewFiles(newNamesIn(g)))
		if replacesAll {
			ifBothCount = "have it write them as one file"
		}
		return lake.Mark(fmt.Errorf("%s has %d rows that other new files have too, such as %s%s; if the job has written its partition more than once, "+
			"take the older files away, and accept the loss if the next run reports one; if each file holds rows of its own, %s",
			f.Name, alsoNew(f), other.Name, mayDouble, ifBothCount), ErrRepeats)
	}
	return nil
}

// compareBytes sets otherBytes for the new files whose rows cannot be compared in full.
// A corrected value need not change a file's footer.
func (j judge) compareBytes(ctx context.Context, st lake.Reader, files []*file) error {
	files = slices.DeleteFunc(slices.Clone(files), func(f *file) bool { return !f.isNew || f.comparedInFull() })
	return work.Requests(ctx, len(files), func(ctx context.Context, i int) error {
		earlier, err := j.hashesWithFooterOf(ctx, st, files[i])
		if err != nil || len(earlier) == 0 {
			return err
		}
		hash, err := files[i].ReadHash(ctx, st)
		files[i].otherBytes = !slices.Contains(earlier, hash)
		return err
	})
}

// hashesWithFooterOf returns the hashes of the stored files that have the footer of f,
// or else of such files that were rewritten.
func (j judge) hashesWithFooterOf(ctx context.Context, st lake.Reader, f *file) (hashes []string, err error) {
	for _, stored := range f.in.stored {
		if stored.Fingerprint == f.Fingerprint {
			hash, err := stored.ReadHash(ctx, st)
			if err != nil {
				return nil, err
			}
			hashes = append(hashes, hash)
		}
	}
	if len(hashes) > 0 {
		return hashes, nil
	}
	for _, spelling := range f.in.spellings {
		for _, taken := range j.register.in(spelling) {
			if taken.Fingerprint == f.Fingerprint && taken.Bytes != "" {
				hashes = append(hashes, taken.Bytes)
			}
		}
	}
	return hashes, nil
}

// likeness is the same for a file and its copy.
type likeness struct {
	partition partition.Path
	size      int64
	digest    string
}

// withLookalikes keeps the files that share their partition, size and digest with another, if one of them is wanted.
func withLookalikes(files []entity.File, wanted func(entity.File) bool, digest func(entity.File) string) []entity.File {
	counts, hasWanted := map[likeness]int{}, map[likeness]bool{}
	for _, f := range files {
		like := likeness{f.Partition, f.Size, digest(f)}
		counts[like]++
		hasWanted[like] = hasWanted[like] || wanted(f)
	}
	return slices.DeleteFunc(files, func(f entity.File) bool {
		like := likeness{f.Partition, f.Size, digest(f)}
		return counts[like] < 2 || !hasWanted[like]
	})
}
