package consolidate

import (
	"errors"
	"slices"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/rule"
)

// A rebuild also merges the deltas of other companies. If one of those needs a rebuild of its own,
// neither command could go first. So the rebuild leaves that company's deltas for the next run.

// companyError is a refusal that concerns the deltas of one company.
type companyError struct {
	error
	company string
}

func (e *companyError) Unwrap() error { return e.error }

func aboutCompany(name string, err error) error { return &companyError{err, name} }

// postpone returns errReadAgain if the rebuild can go on without the deltas that err concerns.
// Otherwise, and if r is nil, it returns err.
func (r *rebuild) postpone(err error, hints *readHints) error {
	refusal, isOfCompany := errors.AsType[*companyError](err)
	if r == nil || !isOfCompany {
		return err
	}
	var names []string
	for _, d := range r.in.deltas {
		shares := d.byCompany(r.in.companies)
		if _, holds := shares[rule.CompanyKey(refusal.company)]; !holds || d.wasRead() {
			continue
		}
		for key := range shares {
			if r.companies[key] != nil {
				return err
			}
		}
		names = append(names, d.Name)
	}
	if len(names) == 0 {
		return err
	}
	hints.postponed, hints.refusals = slices.Concat(hints.postponed, names), append(hints.refusals, refusal)
	return errReadAgain
}

// companiesLeftOut returns the other companies whose rows a rebuild of one has merged. Their own
// rebuild may come next and need the deltas. A drop follows no reset.
func (m memory) companiesLeftOut(deltas []lake.Entry, opts Options, read []company) (names []string) {
	rebuilt := rule.CompanyKey(opts.Company)
	if !opts.Rebuild || opts.Company == "" || m.Companies[rebuilt].Dropped {
		return nil
	}
	for _, c := range read {
		holds := func(e lake.Entry) bool {
			record, _ := m.of(e)
			part := record.Companies[c.key]
			return part.Rows > 0 && (part.Kind == ordinary && !e.Modified.Before(opts.Since) || part.Kind.showsReset())
		}
		if c.key != rebuilt && slices.ContainsFunc(deltas, holds) {
			names = append(names, c.name)
		}
	}
	slices.Sort(names)
	return names
}
