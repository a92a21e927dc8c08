package split

import (
	"cmp"
	"maps"
	"slices"

	"github.com/lakearchive/lakearchive/lake/entity"
)

// manyTinyFiles is how many it takes for a split to join them.
const manyTinyFiles = 16

// task gives one file for each side: from a piece of one source, or from
// several tiny sources whole.
type task struct {
	sources []*source
	piece
}

// tasksFor divides the work on files that have rows for both sides.
// A file that was put back is not joined with checked ones, or the next consolidation
// could not tell its outdated rows from theirs.
func tasksFor(sources []*source) []task {
	var checked, unchecked []*source
	for _, src := range sources {
		if src.file.Unchecked {
			unchecked = append(unchecked, src)
		} else {
			checked = append(checked, src)
		}
	}
	tasks := slices.Concat(joinAlike(checked), joinAlike(unchecked))
	// Largest first, so that no core is left with a long task at the end.
	slices.SortStableFunc(tasks, func(a, b task) int { return cmp.Compare(b.bytes, a.bytes) })
	return tasks
}

// joinAlike gives a task for each bundle of tiny sources, and for each piece of the others.
func joinAlike(sources []*source) []task {
	alike := map[uint64][]*source{}
	for _, src := range sources {
		alike[src.bundleKey] = append(alike[src.bundleKey], src)
	}
	var tasks []task
	for _, key := range slices.Sorted(maps.Keys(alike)) {
		if bundles := entity.Bundles(alike[key], manyTinyFiles, func(src *source) entity.File { return src.file }); key != 0 && bundles != nil {
			for _, bundle := range bundles {
				tasks = append(tasks, bundleTask(bundle))
			}
			continue
		}
		for _, src := range alike[key] {
			for _, piece := range src.pieces {
				tasks = append(tasks, task{[]*source{src}, piece})
			}
		}
	}
	return tasks
}

func bundleTask(sources []*source) task {
	t := task{sources: sources}
	for _, src := range sources {
		t.bytes += src.file.Size
		t.tally.Add(src.tally)
	}
	return t
}
