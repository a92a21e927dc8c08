package entity

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/zeebo/xxh3"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/partition"
)

// File is one data file, and what is known of it without opening it.
type File struct {
	Name    string       `json:"name"`
	Size    int64        `json:"size"`
	Version lake.Version `json:"version,omitempty"`
	Side    Side         `json:"side"`
	// Partition is the folders between the side and the file.
	Partition partition.Path `json:"partition,omitempty"`
	// Fingerprint is that of [columnar.File]. It identifies the content across
	// moves and copies of the lake. While it is empty, Rows is unknown too.
	Fingerprint string `json:"fingerprint,omitempty"`
	Rows        int64  `json:"rows"`
	// Hash covers every byte of a file that lakearchive wrote. See [File.ReadHash].
	Hash string `json:"hash,omitempty"`
	// Zstd says that lakearchive wrote it with Zstandard, because it was asked to.
	Zstd bool `json:"zstd,omitempty"`
	// Placed says that every row is known to be on the side that the stored rule names.
	Placed bool `json:"placed,omitempty"`
	// Dates spans the stored rule's date column.
	Dates calendar.Range `json:"dates,omitzero"`
	// Unchecked says that the rows came from a file that the state did not know,
	// and have not been compared with the tombstones. See [Run.MarkChecked].
	Unchecked bool `json:"unchecked,omitempty"`
	// Arrived says that another program added the file to an entity that has no rule,
	// and no run has compared it with the other files yet. See [Run.MarkCompared].
	Arrived bool `json:"arrived,omitempty"`
	// Resent says that a job wrote the file again unchanged, beside new files that no run
	// has judged yet. See [Snapshot.WrittenAgain].
	Resent bool `json:"resent,omitempty"`
	// Overwrote says that a job wrote the file in place of live rows of its partition, and
	// that no run has judged it yet.
	Overwrote bool `json:"overwrote,omitempty"`
	// Increment marks a small file of new rows that may be merged with its like.
	Increment bool `json:"increment,omitempty"`
	// Reason says why the rows of a file in removed/ were set aside.
	Reason Reason `json:"reason,omitempty"`
	// RemovedBy is the folder of removed/ that such a file lies in: a run, or
	// [RolledUp]. A file that is placed without one goes to that of its own run.
	RemovedBy string `json:"-"`
}

// Entry returns the file as the store knows it.
func (f File) Entry() lake.Entry { return lake.Entry{Name: f.Name, Size: f.Size, Version: f.Version} }

// Open reads the file's footer. The keys of its partition show as constant
// columns; see [columnar.File.WithConstants].
func (f File) Open(ctx context.Context, st lake.Reader) (*columnar.File, error) {
	opened, err := columnar.Open(ctx, st, f.Entry())
	if err != nil {
		return nil, err
	}
	return opened.WithConstants(f.Keys()), nil
}

// Keys returns the columns that the file's folders give to its rows.
func (f File) Keys() []columnar.Constant {
	var keys []columnar.Constant
	for _, field := range f.Partition.Fields() {
		keys = append(keys, columnar.Constant{Name: field.Key, Value: field.Value, Null: field.Null})
	}
	return keys
}

// Identified returns f with the rows and fingerprint of its opened self.
func (f File) Identified(opened *columnar.File) File {
	f.Rows, f.Fingerprint = opened.Rows, opened.Fingerprint()
	return f
}

// ReadHash reads the whole file and returns what its Hash should be. It also
// writes the bytes to any others.
func (f File) ReadHash(ctx context.Context, st lake.Reader, others ...io.Writer) (string, error) {
	body, _, err := st.Get(ctx, f.Name, f.Version, lake.Range{})
	if err != nil {
		return "", err
	}
	defer body.Close()
	hash := xxh3.New()
	if _, err := io.Copy(io.MultiWriter(append(others, hash)...), body); err != nil {
		return "", fmt.Errorf("read %s: %w", f.Name, err)
	}
	return hashText(hash.Sum64()), nil
}

// HashOf is [File.ReadHash] for bytes that are at hand.
func HashOf(data []byte) string { return hashText(xxh3.Hash(data)) }

func hashText(sum uint64) string { return fmt.Sprintf("xxh3:%016x", sum) }

// isAt reports whether e holds the content that f describes. A file that has no
// fingerprint is one of our own, whose name is never reused, so size decides.
func (f File) isAt(ctx context.Context, st lake.Reader, e lake.Entry) (bool, error) {
	if e.Size != f.Size {
		return false, nil
	}
	if f.Fingerprint == "" || e.Name == f.Name && e.Version == f.Version {
		return true, nil
	}
	fingerprint, err := columnar.ReadFingerprint(ctx, st, e)
	if errors.Is(err, columnar.ErrCorrupt) || errors.Is(err, columnar.ErrEncrypted) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return fingerprint == f.Fingerprint, nil
}
