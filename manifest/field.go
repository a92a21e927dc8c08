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

// PresentNames takes the column names of some files. Where one file has a field under
// an earlier caption and another under the definition's, it maps the earlier name to the
// present one. Two columns of one file are never the same field. d may be nil.
func (d *Definition) PresentNames(files [][]string) map[string]string {
	if d == nil {
		return nil
	}
	stored, byNumber := map[string]bool{}, map[string]string{}
	for _, names := range files {
		for _, name := range names {
			stored[name] = true
		}
	}
	for _, a := range d.Attributes {
		if _, number := SplitName(a.Name); number != "" && stored[a.Name] {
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
