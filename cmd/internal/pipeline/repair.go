package pipeline

import (
	"context"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/consolidate"
	"github.com/lakearchive/lakearchive/lake/entity"
)

// Repair is [audit.Repair]. A repair knows neither tombstones nor destroyed keys, so the files
// that it finds in the place of lost ones are merged afterwards, in a commit of their own.
// If that is refused, the repair stands, and the verdict says what is left to do.
func (l *Lake) Repair(ctx context.Context, name string) (*audit.Repaired, error) {
	repaired, err := audit.Repair(ctx, l.Store, name, l.AuditOptions(name), l.Options(name))
	if err != nil || repaired.ToCheck == 0 {
		return repaired, err
	}
	checked, checkErr := consolidate.CheckAfterRepair(ctx, l.Store, name, l.CommonOptions(name))
	if repaired.Verdict, err = audit.Verify(ctx, l.Store, name, l.AuditOptions(name)); err != nil {
		return nil, err
	}
	if checkErr != nil {
		repaired.Notes = append(repaired.Notes, "the files that something else had written or put back wait for consolidate: "+checkErr.Error())
		return repaired, nil
	}
	repaired.Notes = append(repaired.Notes, checked.Notes...)
	var first entity.Outcome
	if repaired.Outcome != nil {
		first = *repaired.Outcome
	}
	repaired.SetAside, repaired.Outcome = checked.SetAside, new(first.Then(checked.Outcome))
	return repaired, nil
}
