package entity

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"strings"
)

// Side is where a row belongs. Live and Archive double as output indexes for
// the row filter.
type Side byte

// The sides. The last two hold rows that a run has set aside from each of the
// first two, outside the data folder.
const (
	Live Side = iota
	Archive
	RemovedLive
	RemovedArchive
)

// Removed returns where rows of s go when they are set aside.
func (s Side) Removed() Side { return s | RemovedLive }

func (s Side) isRemoved() bool { return s >= RemovedLive }

func (s Side) String() string {
	return [...]string{"live", "archive", "removed live", "removed archive"}[min(s, RemovedArchive)]
}

// MarshalText writes the side's name.
func (s Side) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads a side's name.
func (s *Side) UnmarshalText(text []byte) error {
	for _, *s = range []Side{Live, Archive, RemovedLive, RemovedArchive} {
		if s.String() == string(text) {
			return nil
		}
	}
	return fmt.Errorf("unknown side %q", text)
}

// The folders at the root of a lake.
const (
	dataRoot   = "data"
	deltasRoot = "deltas"
	homeRoot   = "_lakearchive"
)

// TombstoneFolder and DestroyedFolder lie in an entity's [Layout.Home].
const TombstoneFolder, DestroyedFolder = "tombstones", "destroyed"

// Layout names the places of one entity. No folder ends in a slash.
type Layout struct{ name, root string }

// LayoutOf returns the layout of an entity that lies in data/<E>. The places in
// [Layout.Home] hold for any entity. For its data, go by [Snapshot.Layout].
func LayoutOf(name string) Layout { return Layout{name: name, root: dataRoot + "/" + name} }

// Name is the entity's name.
func (l Layout) Name() string { return l.name }

// Root is data/<E>, or the entity's own path. It holds the files of an entity
// that is not split.
func (l Layout) Root() string { return l.root }

// Folder is where a side's files lie once the entity is split.
func (l Layout) Folder(side Side) string {
	if side == Archive {
		return l.Root() + "/archive"
	}
	return l.Root() + "/data"
}

// Staging holds new files until their commit publishes them.
func (l Layout) Staging() string { return l.Root() + "/split" }

// Deltas is where the exporter writes.
func (l Layout) Deltas() string { return deltasRoot + "/" + l.name }

// Home is _lakearchive/<E>, which holds everything but data.
func (l Layout) Home() string { return homeRoot + "/" + l.name }

// State is the name of state.json.
func (l Layout) State() string { return l.Home() + "/state.json" }

// StateCopy holds the state as it was at the last commit point.
func (l Layout) StateCopy() string { return l.Home() + "/account/last-commit.json" }

// Tombstones holds the keys of the rows that the source has deleted.
func (l Layout) Tombstones() string { return l.Home() + "/" + TombstoneFolder }

// Destroyed holds the keys of the rows that expire and erase have destroyed.
func (l Layout) Destroyed() string { return l.Home() + "/" + DestroyedFolder }

// Index holds the key index.
func (l Layout) Index() string { return l.Home() + "/index" }

// Damaged holds the files that were taken out of the entity when their loss was accepted.
func (l Layout) Damaged() string { return l.Home() + "/damaged" }

// Lock is the name that a run locks.
func (l Layout) Lock() string { return l.Home() + "/lock" }

// History holds a record of each attempt.
func (l Layout) History() string { return l.Home() + "/history" }

// Removed holds the rows that a run set aside. With no run, it is the folder
// that holds those of all runs.
func (l Layout) Removed(run string) string { return path.Join(l.Home(), "removed", run) }

// folderOf is where a data file belongs in an entity that is split, or is not.
func (l Layout) folderOf(f File, split bool) string {
	if !split {
		return path.Join(l.Root(), string(f.Partition))
	}
	return path.Join(l.Folder(f.Side), string(f.Partition))
}

// isOnSide reports whether a file lies in data/ or archive/.
func (l Layout) isOnSide(f File) bool { return path.Dir(f.Name) != l.folderOf(f, false) }

// fileName returns a fresh name for file n of a run. That of a file of removed
// rows starts with the side that they came from, and the reason.
func (l Layout) fileName(f File, split bool, run string, n int) string {
	folder, prefix := l.folderOf(f, split), "part"
	if f.Side.isRemoved() {
		folder, prefix = path.Join(l.Removed(cmp.Or(f.RemovedBy, run)), string(f.Partition)), removedPrefix(f)
	}
	return fmt.Sprintf("%s/%s-%s-%05d.parquet", folder, prefix, run, n)
}

var runsFileName = regexp.MustCompile(`/part-` + runName.String() + `-\d{5,}\.parquet$`)

// IsNamedByARun reports whether a data file has a name that a commit gave it,
// which no producer writes again.
func IsNamedByARun(name string) bool { return runsFileName.MatchString(name) }

// validName reports whether name can stand as one segment of a path.
func validName(name string) bool {
	return name != "" && name[0] != '.' && !strings.ContainsAny(name, "/\\\x00")
}
