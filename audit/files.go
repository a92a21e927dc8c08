package audit

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"sync"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/intake"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/lake/scan"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// A fileCheck is what was found in one data file.
type fileCheck struct {
	// problem, if set, is why nothing but rows can be relied on.
	problem     *Problem
	rows        int64
	fingerprint string
	// sha256 is set for a receipt, if the file could be read.
	sha256        string
	hasPrimaryKey bool
	keyless       int64

	misplaced      int64
	firstMisplaced scan.Place
}

// A checker is one worker's memory for checking files.
type checker struct {
	routing rule.Routing
	keys    keyReader
	dealer  spill.Dealer
}

var errAltered = errors.New("its bytes are not those that were recorded")

// changedFrom returns the record that the listing has shown f to differ from.
func (s *subject) changedFrom(f entity.File) (record entity.File, changed bool) {
	at, changed := slices.BinarySearchFunc(s.Changed, f, func(a, b entity.File) int { return cmp.Compare(a.Name, b.Name) })
	if changed {
		record = s.Changed[at]
	}
	return record, changed
}

// checkFiles decodes every page of every file, and feeds their keys to hashes and twins.
func (s *subject) checkFiles(ctx context.Context, hashes *spill.Hashes, twins *twinSearch) ([]fileCheck, error) {
	files, checkers := make([]fileCheck, len(s.Files)), new(scan.Workers[checker])
	work.Begin(ctx, 1, entity.TotalOf(s.Files).Bytes)
	err := s.source.EachFile(ctx, func(ctx context.Context, i int) (err error) {
		files[i].problem, err = damage(s.Files[i].Name, s.checkFile(ctx, checkers, hashes, twins, i, &files[i]))
		if record, changed := s.changedFrom(s.Files[i]); changed && files[i].problem == nil {
			// It decodes, so it is another file, unless it is the same one with a damaged footer.
			damaged := record.Size == s.Files[i].Size && files[i].rows == record.Rows
			files[i].problem = &Problem{Kind: ChangedFile, damaged: damaged}
		}
		return err
	})
	return files, err
}

// damage sorts err into a problem of the file, or a failure to read it.
func damage(name string, err error) (*Problem, error) {
	switch {
	case errors.Is(err, errAltered):
		return &Problem{Kind: ChangedFile, File: name, Detail: name + ": " + err.Error(), damaged: true}, nil
	case errors.Is(err, columnar.ErrCorrupt), errors.Is(err, columnar.ErrEncrypted), errors.Is(err, lake.ErrInvalid):
		return &Problem{Kind: UnreadableFile, File: name, Detail: err.Error(), damaged: errors.Is(err, columnar.ErrCorrupt)}, nil
	}
	return nil, err
}

func (s *subject) checkFile(ctx context.Context, checkers *scan.Workers[checker], hashes *spill.Hashes, twins *twinSearch, index int, found *fileCheck) error {
	record := s.Files[index]
	f, err := record.Open(ctx, s.st)
	if err != nil {
		return err
	}
	found.rows, found.fingerprint = f.Rows, f.Fingerprint()
	if record.Fingerprint != "" && record.Fingerprint != found.fingerprint {
		return errAltered
	}
	f, release, err := f.HoldIfRemote(ctx)
	if err != nil {
		return err
	}
	defer release()
	sel, err := s.source.Select(f, s.State.Rule)
	if err != nil {
		return err
	}
	keys := s.selectKeys(sel)
	found.hasPrimaryKey = keys.primary.Fields != nil
	var versions versionColumns
	seeksTwins := found.hasPrimaryKey && twins.deleted != nil
	if seeksTwins {
		versions = selectVersions(sel, keys)
	}

	var mu sync.Mutex
	err = checkers.EachGroup(ctx, f, func(w *checker, group int, firstRow int64) error {
		defer work.Advance(ctx, f.Groups[group].Bytes)
		err := sel.Scan(ctx, group, firstRow, func(b *scan.Batch) error {
			misplaced, first, err := w.misplaced(sel, b, record.Side)
			if err != nil {
				return err
			}
			keyed := w.keys.read(keys, b, index)
			mu.Lock()
			if at := scan.PlaceOf(index, first); misplaced > 0 && (found.misplaced == 0 || at < found.firstMisplaced) {
				found.firstMisplaced = at
			}
			found.misplaced += misplaced
			found.keyless += int64(b.Rows - len(keyed))
			mu.Unlock()
			for i := range keyed {
				w.dealer.Deal(keyed[i].key.Hi)
				if found.hasPrimaryKey {
					w.dealer.Deal(keyed[i].primary.Hi)
				}
				if key, ok := keys.acrossCompanies(b, &w.keys, keyed[i]); ok {
					w.dealer.Deal(key.Hi)
				}
			}
			if seeksTwins {
				if err := twins.addStored(versions, b, &w.keys); err != nil {
					return err
				}
			}
			return hashes.Add(&w.dealer)
		})
		if err != nil {
			return err
		}
		return f.CheckGroup(ctx, group, sel.Columns...)
	})
	if err != nil || record.Hash == "" && !s.forReceipt {
		return err
	}
	return s.checkBytes(ctx, record, f.Held(), found)
}

// checkBytes hashes a file, which is read again unless it is held. Page checksums
// leave out the page headers, and some writers give none.
func (s *subject) checkBytes(ctx context.Context, record entity.File, held []byte, found *fileCheck) (err error) {
	digest, sink := sha256.New(), io.Discard
	if s.forReceipt {
		sink = digest
	}
	hash := entity.HashOf(held)
	if held != nil {
		_, err = sink.Write(held)
	} else {
		hash, err = record.ReadHash(ctx, s.st, sink)
	}
	switch {
	case err != nil:
		return err
	case record.Hash != "" && hash != record.Hash:
		return errAltered
	case s.forReceipt:
		found.sha256 = hex.EncodeToString(digest.Sum(nil))
	}
	return nil
}

// misplaced counts the rows of a batch that the rule puts on the other side,
// and finds the first.
func (w *checker) misplaced(sel *scan.Selection, b *scan.Batch, side entity.Side) (rows, first int64, err error) {
	if sel.Router == nil {
		return 0, 0, nil
	}
	if err := sel.Route(b, &w.routing); err != nil {
		return 0, 0, err
	}
	other := []byte{byte(entity.Live + entity.Archive - side)}
	return int64(bytes.Count(w.routing.Sides, other)), b.FirstRow + int64(bytes.Index(w.routing.Sides, other)), nil
}

// markCopies finds the files that repeat another byte for byte. Of each set,
// one that the state records counts as the original. A copy that it records too
// would be missed if deleted, and is left to the comparison of keys,
// or to the user's word that the job only adds rows.
func (v *Verdict) markCopies(ctx context.Context, files []fileCheck) error {
	s := v.subject
	// Where a split is the remedy already, it also judges the job's files that a commit has only recorded.
	splitIsDue := slices.ContainsFunc(v.Problems, func(p Problem) bool { return p.Kind == DoubledFile })
	onlyAdds, err := intake.OnlyAdds(s.Snapshot)
	if err != nil && !errors.Is(err, lake.ErrDamaged) { // newFileProblems reports that
		return err
	}
	alike := map[string][]int{}
	for i, f := range files {
		waits := splitIsDue && !s.Unknown(s.Files[i]) && s.State.Unjudged(s.Files[i])
		if f.problem == nil && f.rows > 0 && !waits {
			// In another partition, the same bytes are other rows.
			key := path.Join(string(s.Files[i].Partition), f.fingerprint)
			alike[key] = append(alike[key], i)
		}
	}
	for _, set := range alike {
		if len(set) == 1 {
			continue
		}
		slices.SortStableFunc(set, func(a, b int) int {
			return cmp.Or(cmp.Compare(s.Files[b].Fingerprint, s.Files[a].Fingerprint), cmp.Compare(files[a].misplaced, files[b].misplaced))
		})
		originals := map[string]string{}
		for _, i := range set {
			hash, err := s.Files[i].ReadHash(ctx, s.st)
			if err != nil {
				return err
			}
			f := s.Files[i]
			if original, ok := originals[hash]; !ok {
				originals[hash] = f.Name
			} else if accepted := onlyAdds && !s.State.Unjudged(f); f.Fingerprint == "" || files[i].keyless > 0 && !accepted {
				files[i].problem = &Problem{
					Kind: DoubledFile, File: f.Name, Rows: files[i].rows, Remedy: s.remedyForCopy(f),
					Detail: fmt.Sprintf("%s is a copy of %s, so readers see its %s twice", f.Name, original, count(files[i].rows, "row")),
				}
			}
		}
	}
	return nil
}

func (s *subject) remedyForCopy(f entity.File) string {
	remedy := "move the copy out of the entity's folder"
	if f.Fingerprint != "" { // a run has counted its rows
		remedy += ", then " + s.command("verify") + ` --accept-loss "a copy"`
	}
	return remedy
}
