package intake

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/partition"
	"github.com/lakearchive/lakearchive/lake/rule"
)

// spelling is one way to write a value of a partition key, as far as readers tell them apart.
type spelling struct {
	// folder has a single key.
	folder partition.Path
	// stored and fresh say that a stored file has it, and that a new one does.
	stored, fresh bool
}

func (s spelling) value() string { return s.folder.Fields()[0].Value }

// spellingLength is less for the better spelling: a true null, or else the shorter.
func spellingLength(p partition.Path) int {
	return len(strings.ReplaceAll(string(p), partition.NullValue, ""))
}

// values holds the spellings of a dataset's partition values by [rule.CanonicalField], whatever
// folders lie above them. Stored ones come first, and then the better ones.
type values map[partition.Field][]spelling

func (s spellings) valuesOf(files []entity.File, isNew func(entity.File) bool) values {
	folders := map[partition.Path]spelling{}
	for _, f := range files {
		fresh := isNew(f)
		if f.Partition == "" || !fresh && isKnownEmpty(f) {
			continue
		}
		for name := range strings.SplitSeq(string(f.Partition), "/") {
			folder := partition.Path(name)
			known := folders[folder]
			folders[folder] = spelling{folder: folder, stored: known.stored || !fresh, fresh: known.fresh || fresh}
		}
	}
	all := values{}
	for _, one := range slices.SortedFunc(maps.Values(folders), betterFirst) {
		looks := rule.CanonicalField(one.folder.Fields()[0])
		if at := slices.IndexFunc(all[looks], func(other spelling) bool { return s.seen(other.folder) == s.seen(one.folder) }); at >= 0 {
			all[looks][at].fresh = all[looks][at].fresh || one.fresh
		} else {
			all[looks] = append(all[looks], one)
		}
	}
	return all
}

func betterFirst(a, b spelling) int {
	switch {
	case a.stored && !b.stored:
		return -1
	case b.stored && !a.stored:
		return 1
	}
	return cmp.Or(cmp.Compare(spellingLength(a.folder), spellingLength(b.folder)), cmp.Compare(a.folder, b.folder))
}

// lookalikes returns the spellings of each value of a key that has several, in order.
func (v values) lookalikes(key string) (found [][]spelling) {
	for looks, alike := range v {
		if looks.Key == key && len(alike) > 1 {
			found = append(found, alike)
		}
	}
	slices.SortFunc(found, func(a, b []spelling) int { return cmp.Compare(a[0].folder, b[0].folder) })
	return found
}

// kept returns the folder for each value of keys. That is its first spelling, but among
// integers a whole number that is not stored yet becomes an integer too.
func (v values) kept(keys []string) map[partition.Field]partition.Path {
	folders := map[partition.Field]partition.Path{}
	for _, key := range keys {
		holdsIntegers := v.holdsIntegers(key)
		for looks, alike := range v {
			if looks.Key != key {
				continue
			}
			best := alike[0]
			folders[looks] = best.folder
			if holdsIntegers && !best.stored && !looks.Null && !isInteger(best.value()) {
				folders[looks] = partition.Of(partition.Field{Key: key, Value: rule.CanonicalNumber(best.value())})
			}
		}
	}
	return folders
}

// holdsIntegers reports whether all values of a key are whole numbers or null, and some are kept as integers.
func (v values) holdsIntegers(key string) (some bool) {
	for looks, alike := range v {
		if looks.Key != key || looks.Null {
			continue
		}
		if !isInteger(rule.CanonicalNumber(alike[0].value())) {
			return false
		}
		some = some || isInteger(alike[0].value())
	}
	return some
}

func isInteger(text string) bool {
	_, err := strconv.ParseInt(text, 10, 64)
	return err == nil
}
