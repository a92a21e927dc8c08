package pipeline

import (
	"cmp"
	"context"

	"github.com/lakearchive/lakearchive/cmd/internal/config"
	"github.com/lakearchive/lakearchive/lake"
)

// A stray is an entry of the config that names no entity. It may be meant for any
// entity that has no entry, so such an entity takes no step that the stray would change.

// strayFor returns a stray that may be meant for the entity and matters to a step, or "".
func (l *Lake) strayFor(name string, matters func(config.Entity) bool) string {
	if _, listed := l.listed[name]; listed {
		return ""
	}
	return l.strayThat(matters)
}

func (l *Lake) strayThat(matters func(config.Entity) bool) string {
	for _, key := range l.strays {
		if matters(l.Config.Entities[key]) {
			return key
		}
	}
	return ""
}

// keepsRowsOrDeltas reports whether a consolidation that overlooked the entry could delete too much.
func (l *Lake) keepsRowsOrDeltas(entry config.Entity) bool {
	return entry.Protects() || entry.DateColumn != "" && l.Config.HasSharedWindow()
}

// strayAgainstDestruction returns a stray that may have been meant to keep the entity's
// rows, or "". A hold counts even for an entity that has an entry already, since it is
// often added as a second one, and destruction cannot be undone.
func (l *Lake) strayAgainstDestruction(name string) string {
	return cmp.Or(l.strayThat(config.Entity.LimitsDestruction), l.strayFor(name, l.keepsRowsOrDeltas), cmp.Or(l.lostKeepers...))
}

// noteLostKeeper notes an entry that limits destruction, but whose path leads to no dataset of its own.
// Any name is right for a dataset, so such an entry is no stray, though it is as likely meant for another.
func (l *Lake) noteLostKeeper(ctx context.Context, key string) error {
	entry := l.Config.Entities[key]
	if entry.Path == "" || !entry.LimitsDestruction() {
		return nil
	}
	files, folders, err := l.Store.Children(ctx, string(entry.Path))
	if l.misplaced[key] != nil || len(files)+len(folders) == 0 {
		l.lostKeepers = append(l.lostKeepers, key)
	}
	return err
}

// addsToFlagRule reports whether an entry has a cutoff, guards or a time zone where the flags have none.
func (l *Lake) addsToFlagRule(entry config.Entity) bool {
	return !entry.Before.IsZero() && l.Flags.Before.IsZero() || len(entry.CompanyBefore) > 0 ||
		len(entry.Where) > 0 && l.Flags.Where == nil || entry.TimeZone.String() != "" && l.Flags.TimeZone.String() == ""
}

// CheckStrayRule refuses the cutoff of a flag, or of the top of the config, for an entity
// that a stray may have been meant to give another rule.
func (l *Lake) CheckStrayRule(name string) error {
	stray := l.strayFor(name, l.addsToFlagRule)
	if stray == "" || l.Settings(name).Before.IsZero() {
		return nil
	}
	return lake.Invalidf("it was not split, because the config's unknown entity %q has a rule that may be meant for it; correct that name", stray)
}
