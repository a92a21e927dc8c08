package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/cmd/internal/config"
	"github.com/lakearchive/lakearchive/cmd/internal/output"
	"github.com/lakearchive/lakearchive/warehouse"
)

func runSQLVerify(ctx context.Context, inv *invocation) error {
	names := inv.names("rule")
	request := warehouse.VerifyRequest{Everything: len(names) == 0, AcceptLoss: strings.TrimSpace(inv.flags.String("accept-loss"))}
	if inv.flags.IsSet("accept-loss") && (request.AcceptLoss == "" || strings.HasPrefix(request.AcceptLoss, "--")) {
		return usagef("--accept-loss needs a reason, which stays in the history")
	}
	w, rules, err := chooseSQLRules(ctx, inv, names, config.AnyRules)
	if err != nil {
		return err
	}
	var failures reported
	for _, rule := range rules {
		failures = inv.report(failures, rule.Fault)
		if rule.Fault == nil {
			request.Rules = append(request.Rules, resolveSQLRule(inv, rule.Rule))
		}
	}
	if !request.Everything && len(request.Rules) == 0 {
		return failures.orNil()
	}
	if request.NeedsTarget() {
		if err := addTarget(inv, w); err != nil {
			return err
		}
	}
	verification, err := w.Verify(ctx, request)
	if err != nil {
		return err
	}
	inv.out.Result(verification, func(out *output.Text) { describeVerification(out, verification, request.Everything) })
	if slices.ContainsFunc(verification.Proofs, warehouse.Proof.Failed) {
		failures = inv.report(failures, fmt.Errorf("%w; put them right, or accept them with sql verify --accept-loss REASON", errProblems))
	}
	return failures.orNil()
}

func describeVerification(out *output.Text, verification warehouse.Verification, ofEverything bool) {
	switch {
	case len(verification.Proofs) > 0:
	case ofEverything:
		out.Line("The source's account has no retired rows, and no archive holds any.")
	default:
		out.Line("The source's account has no retired rows of the rules that were checked, and their archives hold none.")
	}
	for _, proof := range verification.Proofs {
		switch {
		case proof.Accepted:
			out.Line("Accepted: %s", proof.Problem)
		case proof.Failed():
			out.Line("Problem: %s", proof.Problem)
		case proof.Destroyed > 0:
			out.Line("Entity %s holds %s of %s, as the account says, less %s expired or erased.",
				proof.Entity, output.Plural(proof.Found, "offloaded row"), proof.Table, output.Count(proof.Destroyed))
		case proof.Entity != "":
			out.Line("Entity %s holds %s of %s, as the account says.", proof.Entity, output.Plural(proof.Found, "offloaded row"), proof.Table)
		default:
			out.Line("%s holds %s of %s, as the account says.", proof.Archive, output.Plural(proof.Found, "retired row"), proof.Table)
		}
	}
	for _, note := range verification.Notes {
		out.Line("Note: %s", note)
	}
}
