package entity

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/partition"
)

// A partition's value or a name that a job gave a file may name a person. History and the state
// outlive an erasure, so the errors and losses that they keep hold neither.

// inPath matches a character that does not end a path in a message.
const inPath = `[^\s"/,;:()]`

var (
	// partitionValue captures what stands before the value of a folder in a path, an address or quotes.
	partitionValue = regexp.MustCompile(`(/[^\s"/=?]+?(?:=|%3[dD]))` + inPath + `*`)
	quotedValue    = regexp.MustCompile(`(?:--(?:backdated|missing|lookalikes) )?("[^\s"/=]+=)(?:[^"\\]|\\.)*"`)
	plainSegment   = regexp.MustCompile(`^` + inPath + `*$`)
	ownSegment     = regexp.MustCompile(`^(data|archive|split|_lakearchive_marker|.*(=|%3[dD])…|)\.?$|` + runName.String())
)

// storedAsLost returns the record of a lost file as [Snapshot.withoutNames] would word it.
// Its size and fingerprint still tell the file if it is put back.
func (l Layout) storedAsLost(f File) File {
	segments := []string{l.abovePartitions(f.Name)}
	for _, key := range f.Partition.Keys() {
		segments = append(segments, key+"=…")
	}
	base := "…"
	if IsNamedByARun(f.Name) {
		base = path.Base(f.Name)
	}
	f.Name, f.Partition = strings.Join(append(segments, base), "/"), ""
	return f
}

// storedText returns the text of err as history and the state may keep it.
func (s *Snapshot) storedText(err error) string { return s.withoutNames(err.Error(), nil) }

// withoutNames returns text with "…" for each partition value, and for each name in the entity's
// folder that lakearchive did not choose. others holds files that it may name and s may not list.
func (s *Snapshot) withoutNames(text string, others []lake.Entry) string {
	// Only the listing shows where a name with a space or punctuation ends.
	for _, segment := range s.unusualSegments(text, others) {
		if key, _, isPartition := strings.Cut(segment, "="); isPartition {
			text = strings.ReplaceAll(text, segment, key+"=…")
			continue
		}
		text = strings.NewReplacer("/"+segment, "/…", "("+segment+")", "(…)").Replace(text)
	}
	text = quotedValue.ReplaceAllStringFunc(text, func(quoted string) string {
		if strings.HasPrefix(quoted, "--") {
			return quoted // an answer that the message advises
		}
		return quotedValue.ReplaceAllString(quoted, `${1}…"`)
	})
	text = partitionValue.ReplaceAllString(text, `${1}…`)
	text = s.withoutKeyValues(text)

	// The last group is a file that a message names after its folder.
	paths := regexp.MustCompile(`((?:^|[\s"(]|[^\s"]*?/)` + regexp.QuoteMeta(s.Layout.Root()) + `)((?:/` + inPath + `*)+)( holds data \([^)]*\))?`)
	return paths.ReplaceAllStringFunc(text, func(match string) string {
		parts := paths.FindStringSubmatch(match)
		if strings.HasSuffix(parts[1], s.Layout.Home()) || strings.HasSuffix(parts[1], s.Layout.Deltas()) {
			return match // the dataset's folder has the entity's name
		}
		segments := strings.Split(parts[2], "/")
		for i, segment := range segments {
			if !ownSegment.MatchString(segment) {
				segments[i] = "…"
			}
		}
		if parts[3] != "" {
			parts[3] = " holds data"
		}
		return parts[1] + strings.Join(segments, "/") + parts[3]
	})
}

// withoutKeyValues hides the value after each of the entity's partition keys, so that no message
// has to name a partition in a certain way. Only what follows a flag stays, as that is advice.
func (s *Snapshot) withoutKeyValues(text string) string {
	for _, key := range s.Keys() {
		escaped, _, _ := strings.Cut(string(partition.Of(partition.Field{Key: key})), "=")
		folder := regexp.MustCompile(`(--[a-z-]+ )?((?:` + regexp.QuoteMeta(key) + `|` + regexp.QuoteMeta(escaped) + `)=)` + inPath + `+`)
		text = folder.ReplaceAllStringFunc(text, func(match string) string {
			if parts := folder.FindStringSubmatch(match); parts[1] == "" {
				return parts[2] + "…"
			}
			return match
		})
	}
	return text
}

// unusualSegments returns the names of the entity's files and folders that text holds and
// that a pattern could not tell from the words around them, longest first.
func (s *Snapshot) unusualSegments(text string, others []lake.Entry) []string {
	found := map[string]bool{}
	add := func(name string) {
		for segment := range strings.SplitSeq(strings.TrimPrefix(name, s.Layout.Root()), "/") {
			if strings.Contains(text, segment) && !plainSegment.MatchString(segment) {
				found[segment] = true
			}
		}
	}
	for _, files := range [][]File{s.Files, s.State.Files} {
		for _, f := range files {
			add(f.Name)
		}
	}
	for _, name := range append(slices.Clip(s.refused), s.WorkFolder) {
		add(name)
	}
	for _, e := range others {
		add(e.Name)
	}
	return slices.SortedFunc(maps.Keys(found), func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
}
