package pipeline

import (
	"context"
	"slices"

	"github.com/lakearchive/lakearchive/cmd/internal/config"
	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/split"
)

// Savings plans, for each ledger that is proposed and not yet split, a split at
// the start of the last fiscal year. It writes nothing. It leaves out a ledger
// that cannot be planned, since the first real run will say why.
func Savings(ctx context.Context, l *Lake, proposals []config.Proposal) []split.Result {
	cutoff := calendar.DayOf(calendar.ThisFiscalYear().Resolve(l.Now(), config.RememberedYear(proposals)).AddDate(-1, 0, 0))
	rules := map[string]rule.Rule{}
	for _, p := range proposals {
		if p.DateColumn == "" || p.Stored != nil {
			continue
		}
		proposed := rule.Rule{Column: p.DateColumn, Before: cutoff}
		if p.Where != nil {
			proposed.Where = []rule.Guard{*p.Where}
		}
		rules[p.Entity] = proposed
	}
	ledgers := l.Only(func(name string) bool { return rules[name].Column != "" })
	// Only an interruption or a failed listing gives an error, and Each has shown that.
	planned, _ := EachAdmitted(ctx, ledgers, func(ctx context.Context, name string) (split.Result, error) {
		plan, err := split.NewPlan(ctx, l.Store, name, split.Options{Options: l.Options(name), Rule: rules[name]})
		if err != nil {
			return split.Result{}, nil
		}
		return split.Result{Summary: plan.Summary}, nil
	})
	return slices.DeleteFunc(planned, func(r split.Result) bool { return r.Archived == 0 })
}
