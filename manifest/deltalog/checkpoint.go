package deltalog

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"
)

// WriteCheckpoint writes the whole table as a classic checkpoint.
func (s Snapshot) WriteCheckpoint(w io.Writer) error {
	whole := Commit{Protocol: new(PlainProtocol()), Metadata: &s.Metadata}
	for _, a := range s.Files {
		a.DataChange = false
		whole.Adds = append(whole.Adds, a)
	}
	// Readers ignore these. They keep another program's VACUUM from the files of older versions.
	for _, t := range s.Tombstones {
		whole.Removes = append(whole.Removes, Remove{Path: t.Path, DeletedMillis: t.DeletedMillis})
	}
	// Version 1 pages in the plain encoding are what the oldest readers take.
	return parquet.Write(w, whole.actions(),
		parquet.Compression(&parquet.Snappy), parquet.DataPageVersion(1), parquet.DefaultEncoding(&parquet.Plain))
}

// LastCheckpoint returns the pointer to the checkpoint of s.
func (s Snapshot) LastCheckpoint() LastCheckpoint {
	const protocolAndMetadata = 2
	return LastCheckpoint{Version: s.Version, Actions: len(s.Files) + len(s.Tombstones) + protocolAndMetadata}
}

// ParseCheckpoint reads the classic checkpoint of a version. parquet-go allocates
// whatever sizes a footer or a page claims, so the caller checks those first.
func ParseCheckpoint(version int64, data []byte) (s Snapshot, err error) {
	// parquet-go panics on a file whose columns do not fit the struct.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it is not a checkpoint: %v", cause)
		}
	}()
	file, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return Snapshot{}, err
	}
	if file.NumRows() > maxActions {
		return Snapshot{}, fmt.Errorf("its %d actions are over the limit of %d", file.NumRows(), maxActions)
	}
	// A column that is missing would read as empty, and the table as one without files.
	if _, found := file.Schema().Lookup("add", "path"); !found {
		return Snapshot{}, errors.New("it has no column add.path")
	}
	reader, actions := parquet.NewGenericReader[action](file), make([]action, file.NumRows())
	defer reader.Close()
	if n, err := reader.Read(actions); n < len(actions) || err != nil && !errors.Is(err, io.EOF) {
		return Snapshot{}, cmp.Or(err, io.ErrUnexpectedEOF)
	}
	var whole Commit
	for _, a := range actions {
		whole.take(a)
	}
	if whole.Metadata == nil {
		return Snapshot{}, errors.New("it has no metadata")
	}
	return Snapshot{Version: version - 1}.Apply(whole), nil
}
