package manifest

import (
	"slices"
	"strings"
)

// SameField reports whether two of the exporter's names for a column mean one
// field: they have the same field number or, if one has none, the same caption.
func SameField(a, b string) bool {
	captionA, numberA := SplitName(a)
	captionB, numberB := SplitName(b)
	if numberA != "" && numberB != "" {
		return numberA == numberB
	}
	return strings.EqualFold(captionA, captionB)
}

// OtherCaptions returns the places, among the column names of one file, of those that
// have the field number of name under another caption. Only the exporter's files have
// any: another producer's week-1 and month-1 are not one field.
func OtherCaptions(names []string, name string) (places []int) {
	_, number := SplitName(name)
	isSystemID := func(other string) bool { return strings.HasSuffix(other, SystemID.fieldNumber()) }
	if number == "" || !slices.ContainsFunc(names, isSystemID) {
		return nil
	}
	for i, other := range names {
		if _, n := SplitName(other); n == number && other != name {
			places = append(places, i)
		}
	}
	return places
}

// PresentNames takes the column names of some files. Where they have a field of the
// definition under several captions, it maps each earlier name to the present one. Two
// columns of one file are never the same field. d may be nil.
func (d *Definition) PresentNames(files [][]string) map[string]string {
	if d == nil {
		return nil
	}
	stored, captions, byNumber := map[string]bool{}, map[string]int{}, map[string]string{}
	for _, name := range slices.Concat(files...) {
		if _, number := SplitName(name); number != "" && !stored[name] {
			stored[name] = true
			captions[number]++
		}
	}
	for _, a := range d.Attributes {
		if _, number := SplitName(a.Name); captions[number] > 1 {
			byNumber[number] = a.Name
		}
	}
	present := map[string]string{}
	for name := range stored {
		_, number := SplitName(name)
		now := byNumber[number]
		if now == "" || now == name {
			continue
		}
		isOtherCaption := func(other string) bool { _, n := SplitName(other); return n == number && other != name }
		hasTwo := func(names []string) bool {
			return slices.Contains(names, name) && slices.ContainsFunc(names, isOtherCaption)
		}
		if !slices.ContainsFunc(files, hasTwo) {
			present[name] = now
		}
	}
	return present
}
