package intake

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/partition"
)

// takeOutCopies adds to Repeats the new files that have the bytes of another new file
// in their partition, as a job that is tried again leaves them. They would be repeats
// if a run had come between the two. If new names mean new rows, it stops at such a file instead.
func (p *Plan) takeOutCopies(ctx context.Context, st lake.Reader) error {
	files := slices.DeleteFunc(slices.Clone(p.snapshot.Files), func(f entity.File) bool { return !p.isNew(f) })
	// Each step reads only the files that the cheaper one before could not tell apart.
	files = withLookalikes(files, func(entity.File) string { return "" })
	err := work.Requests(ctx, len(files), func(ctx context.Context, i int) error {
		opened, err := files[i].Open(ctx, st)
		if err == nil {
			files[i] = files[i].Identified(opened)
		}
		return err
	})
	if err != nil {
		return err
	}
	files = withLookalikes(files, func(f entity.File) string { return f.Fingerprint })
	hashes := make([]string, len(files))
	err = work.Requests(ctx, len(files), func(ctx context.Context, i int) (err error) {
		hashes[i], err = files[i].ReadHash(ctx, st)
		return err
	})
	if err != nil {
		return err
	}
	first := map[likeness]string{}
	for i, f := range files {
		content := likeness{f.Partition, f.Size, hashes[i]}
		switch {
		case first[content] == "" || f.Rows == 0:
			first[content] = f.Name
		case p.newNamesAdd():
			return lake.Mark(fmt.Errorf("%s is an exact copy of the new file %s; if their producer wrote the same rows twice, take one away; "+
				"if both hold rows of their own, run %s with --rewritten %s", f.Name, first[content], p.command(), Add), ErrRepeats)
		default:
			p.Repeats, p.leaving[f.Name] = append(p.Repeats, f), true
		}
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

// withLookalikes keeps the files that share their partition, size and digest with another.
func withLookalikes(files []entity.File, digest func(entity.File) string) []entity.File {
	counts := map[likeness]int{}
	for _, f := range files {
		counts[likeness{f.Partition, f.Size, digest(f)}]++
	}
	return slices.DeleteFunc(files, func(f entity.File) bool { return counts[likeness{f.Partition, f.Size, digest(f)}] < 2 })
}
