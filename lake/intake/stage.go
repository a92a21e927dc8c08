package intake

import (
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
)

// Stage has the commit take out the files that leave, and books their rows. It moves those
// that [Plan.Respells], and the caller may place or drop them afterwards. taken
// holds the identified files that the caller moves or rewrites; the names that
// the producer gave them are remembered.
func (p *Plan) Stage(ctx context.Context, st lake.Reader, r *entity.Run, taken iter.Seq[entity.File]) error {
	for why, files := range map[entity.Reason][]entity.File{entity.Duplicate: p.Repeats, entity.Replaced: p.Replaced} {
		for _, f := range files {
			r.Out(f.Side, why, f.Rows)
			f.Reason = why
			if p.dropped[f.Name] {
				r.Drop(f)
			} else {
				r.Place(f, f.Side.Removed())
			}
		}
	}
	if p.exported {
		return nil
	}
	moving := p.moving()
	for _, f := range moving {
		r.Respell(f)
	}
	r.MarkCompared()
	if p.lacksMarker() {
		r.LeaveMarker()
	}
	if p.memory.hasErasures() {
		r.MarkChecked()
	}
	if p.changesMemory() {
		m := p.memory
		m.Adds, m.LiveOnly = m.adds(p.choiceToRemember()), m.liveOnly(p.choiceToRemember())
		m.Lookalikes = p.spelled.answers
		m.AllowedEnumValues = sortedSet(m.AllowedEnumValues, p.enumValuesBack)
		if err := entity.Remember(r, memorySetting, m); err != nil {
			return err
		}
	}
	return p.remember(ctx, st, r, slices.Concat(p.reused, p.liveRenewed, describeProduced(slices.Values(moving)), describeProduced(taken), p.hashed))
}

// RememberBytes has [Plan.Stage] record the hash of identified files with nested columns that
// are about to be rewritten. Nothing else could tell later whether a new file only repeats one.
func (p *Plan) RememberBytes(ctx context.Context, st lake.Reader, files []entity.File) error {
	if p.exported {
		return nil
	}
	p.hashed = make([]takenFile, len(files))
	return work.Requests(ctx, len(files), func(ctx context.Context, i int) (err error) {
		p.hashed[i] = describe(files[i])
		p.hashed[i].Bytes, err = files[i].ReadHash(ctx, st)
		return err
	})
}

// NeedsCommit reports whether [Plan.Stage] has something to do even if the caller takes no file.
func (p *Plan) NeedsCommit() bool {
	return !p.IsEmpty() || len(p.respelled) > 0 || p.changesMemory() || p.lacksMarker()
}

// choiceToRemember is empty if the choice is only about files that were brought back from
// removed/, since those say nothing of how the job writes.
func (p *Plan) choiceToRemember() Choice {
	files := slices.DeleteFunc(slices.Clone(p.snapshot.Files), func(f entity.File) bool { return !p.isNew(f) })
	isFromTheJob := func(f entity.File) bool { return !entity.IsNamedAsRemoved(f.Name) }
	if len(files) > 0 && !slices.ContainsFunc(files, isFromTheJob) {
		return ""
	}
	return p.answers.Rewritten
}

// changesMemory reports whether the user's answers are some for a commit to remember.
func (p *Plan) changesMemory() bool {
	m, choice := p.memory, p.choiceToRemember()
	newAnswer := m.adds(choice) != m.Adds || m.liveOnly(choice) != m.LiveOnly || !maps.Equal(m.Lookalikes, p.spelled.answers)
	return !p.exported && (newAnswer || p.erasedRowsBack > 0 || len(p.enumValuesBack) > 0)
}

// describeProduced describes those of files that the producer could write again.
func describeProduced(files iter.Seq[entity.File]) (described []takenFile) {
	for f := range files {
		if f.Side == entity.Live && !entity.IsNamedByARun(f.Name) {
			described = append(described, describe(f))
		}
	}
	return described
}

func (p *Plan) remember(ctx context.Context, st lake.Reader, r *entity.Run, added []takenFile) error {
	if len(added)+len(p.renewed)+len(p.revived) == 0 {
		return nil
	}
	reg := p.register
	if reg == nil {
		var err error
		if reg, err = readRegister(ctx, st, p.snapshot.Layout); err != nil {
			return err
		}
	}
	return reg.stageWith(ctx, r, p.renewed, p.revived, added)
}
