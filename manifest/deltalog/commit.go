package deltalog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

// maxActions, in a commit or a checkpoint, is twice the files that an entity's state can hold.
const maxActions = 1_000_000

var errTooManyActions = fmt.Errorf("it is over the limit of %d actions", maxActions)

// Protocol says what a client must understand to read or write the table.
type Protocol struct {
	MinReaderVersion int32 `json:"minReaderVersion" parquet:"minReaderVersion"`
	MinWriterVersion int32 `json:"minWriterVersion" parquet:"minWriterVersion"`
}

// PlainProtocol asks for no feature that came after Delta Lake 1.0.
func PlainProtocol() Protocol { return Protocol{MinReaderVersion: 1, MinWriterVersion: 2} }

// Metadata describes the table. A commit that changes any of it repeats all of it.
type Metadata struct {
	ID string `json:"id" parquet:"id"`
	// Name and Description stay empty, but delta-rs 0.18 opens no checkpoint that lacks their columns.
	Name        string `json:"name,omitempty" parquet:"name,optional"`
	Description string `json:"description,omitempty" parquet:"description,optional"`
	Format      Format `json:"format" parquet:"format"`
	// Schema is what [EncodeSchema] returns. It includes the partition columns.
	Schema           string            `json:"schemaString" parquet:"schemaString"`
	PartitionColumns []string          `json:"partitionColumns" parquet:"partitionColumns,list"`
	Configuration    map[string]string `json:"configuration" parquet:"configuration"`
	CreatedMillis    int64             `json:"createdTime" parquet:"createdTime"`
}

// Format names the encoding of the data files.
type Format struct {
	Provider string            `json:"provider" parquet:"provider"`
	Options  map[string]string `json:"options" parquet:"options"`
}

// Parquet is the only format that Delta readers know.
func Parquet() Format { return Format{Provider: "parquet", Options: map[string]string{}} }

// Add makes a data file part of the table.
type Add struct {
	// Path is what [EncodePath] returns.
	Path string `json:"path" parquet:"path"`
	// PartitionValues holds nil for a null.
	PartitionValues map[string]*string `json:"partitionValues" parquet:"partitionValues"`
	Size            int64              `json:"size" parquet:"size"`
	ModifiedMillis  int64              `json:"modificationTime" parquet:"modificationTime"`
	// DataChange is false if the commit only rearranges rows that the table had.
	DataChange bool `json:"dataChange" parquet:"dataChange"`
	// Stats is what [Stats.Encode] returns.
	Stats string            `json:"stats,omitempty" parquet:"stats,optional"`
	Tags  map[string]string `json:"tags,omitempty" parquet:"tags"`
}

// Remove takes a data file out of the table. The file stays for older versions.
type Remove struct {
	Path                 string             `json:"path" parquet:"path"`
	DeletedMillis        int64              `json:"deletionTimestamp" parquet:"deletionTimestamp"`
	DataChange           bool               `json:"dataChange" parquet:"dataChange"`
	ExtendedFileMetadata bool               `json:"extendedFileMetadata" parquet:"extendedFileMetadata"`
	PartitionValues      map[string]*string `json:"partitionValues" parquet:"partitionValues"`
	Size                 int64              `json:"size" parquet:"size,optional"`
}

// Tombstone is what a table remembers of a file that was removed, until that expires.
type Tombstone struct {
	Path          string `json:"path"`
	DeletedMillis int64  `json:"at"`
}

// Removal returns the action that takes the file out again.
func (a Add) Removal(atMillis int64, dataChange bool) Remove {
	return Remove{
		Path: a.Path, DeletedMillis: atMillis, DataChange: dataChange,
		ExtendedFileMetadata: true, PartitionValues: a.PartitionValues, Size: a.Size,
	}
}

// Info says who made a commit, and is what a table's history shows.
type Info struct {
	Millis    int64  `json:"timestamp"`
	Operation string `json:"operation"`
	Engine    string `json:"engineInfo"`
	// Parameters is always empty in our commits. Some readers expect the key.
	Parameters struct{} `json:"operationParameters"`
	// Note is free text.
	Note string `json:"userMetadata,omitempty"`
	// TableID repeats [Metadata.ID], so that one commit shows which table it is of.
	TableID string `json:"tableId,omitempty"`
}

// Commit is the step from one version to the next.
type Commit struct {
	Info Info
	// Protocol and Metadata are nil if they stay as they are.
	Protocol *Protocol
	Metadata *Metadata
	Removes  []Remove
	Adds     []Add
}

// action is one line of a commit, or one row of a checkpoint. One field is set.
type action struct {
	Info     *Info        `json:"commitInfo,omitempty" parquet:"-"`
	Txn      *transaction `json:"-" parquet:"txn,optional"`
	Add      *Add         `json:"add,omitempty" parquet:"add,optional"`
	Remove   *Remove      `json:"remove,omitempty" parquet:"remove,optional"`
	Metadata *Metadata    `json:"metaData,omitempty" parquet:"metaData,optional"`
	Protocol *Protocol    `json:"protocol,omitempty" parquet:"protocol,optional"`
}

// transaction is never written, but a checkpoint has a column for it.
type transaction struct {
	AppID   string `parquet:"appId"`
	Version int64  `parquet:"version"`
}

func (c Commit) actions() []action {
	var actions []action
	if c.Protocol != nil {
		actions = append(actions, action{Protocol: c.Protocol})
	}
	if c.Metadata != nil {
		actions = append(actions, action{Metadata: c.Metadata})
	}
	for i := range c.Removes {
		actions = append(actions, action{Remove: &c.Removes[i]})
	}
	for i := range c.Adds {
		actions = append(actions, action{Add: &c.Adds[i]})
	}
	return actions
}

func (c *Commit) take(a action) {
	switch {
	case a.Info != nil:
		c.Info = *a.Info
	case a.Protocol != nil:
		c.Protocol = a.Protocol
	case a.Metadata != nil:
		c.Metadata = a.Metadata
	case a.Remove != nil:
		c.Removes = append(c.Removes, *a.Remove)
	case a.Add != nil:
		c.Adds = append(c.Adds, *a.Add)
	}
}

// Write writes the commit, one action on each line.
func (c Commit) Write(w io.Writer) error {
	encoder := json.NewEncoder(w)
	for _, a := range slices.Concat([]action{{Info: &c.Info}}, c.actions()) {
		if err := encoder.Encode(a); err != nil {
			return err
		}
	}
	return nil
}

// ParseCommit reads a commit of any writer. It skips the actions that it does not know.
func ParseCommit(data []byte) (Commit, error) {
	if bytes.Count(data, []byte("\n")) > maxActions {
		return Commit{}, errTooManyActions
	}
	var c Commit
	decoder := json.NewDecoder(bytes.NewReader(data))
	for n := 1; ; n++ {
		var a action
		switch err := decoder.Decode(&a); {
		case errors.Is(err, io.EOF) && n == 1:
			return Commit{}, errors.New("it is empty")
		case errors.Is(err, io.EOF):
			return c, nil
		case err != nil:
			return Commit{}, fmt.Errorf("action %d: %w", n, err)
		case n > maxActions: // on fewer lines than there are actions
			return Commit{}, errTooManyActions
		}
		c.take(a)
	}
}

// Snapshot is a table at one version.
type Snapshot struct {
	// Version is -1 before the first commit.
	Version  int64    `json:"version"`
	Metadata Metadata `json:"metadata"`
	// Files is sorted by path.
	Files []Add `json:"files"`
	// Tombstones is in order of removal.
	Tombstones []Tombstone `json:"tombstones,omitempty"`
}

// Empty returns a table that has no commit yet.
func Empty() Snapshot { return Snapshot{Version: -1} }

// Apply returns the next version. It leaves s as it is.
func (s Snapshot) Apply(c Commit) Snapshot {
	replaced := make(map[string]bool, len(c.Removes)+len(c.Adds))
	for _, r := range c.Removes {
		replaced[r.Path] = true
	}
	for _, a := range c.Adds {
		replaced[a.Path] = true
	}
	files := slices.DeleteFunc(slices.Clone(s.Files), func(a Add) bool { return replaced[a.Path] })
	files = append(files, c.Adds...)
	slices.SortFunc(files, func(a, b Add) int { return strings.Compare(a.Path, b.Path) })
	next := Snapshot{Version: s.Version + 1, Metadata: s.Metadata, Files: files}
	if c.Metadata != nil {
		next.Metadata = *c.Metadata
	}
	next.Tombstones = slices.DeleteFunc(slices.Clone(s.Tombstones), func(t Tombstone) bool { return replaced[t.Path] })
	for _, r := range c.Removes {
		next.Tombstones = append(next.Tombstones, Tombstone{Path: r.Path, DeletedMillis: r.DeletedMillis})
	}
	return next
}

// Expired returns s without the tombstones of the files that were removed by a time.
func (s Snapshot) Expired(removedBy time.Time) Snapshot {
	s.Tombstones = slices.DeleteFunc(slices.Clone(s.Tombstones), func(t Tombstone) bool { return t.DeletedMillis <= removedBy.UnixMilli() })
	return s
}
