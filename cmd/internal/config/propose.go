package config

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/manifest"
)

var (
	// ledgerPattern matches the tables of posted entries, such as GLEntry-17 and ValueEntry.
	ledgerPattern = regexp.MustCompile(`(?i)(entry|entries|ledger)(-\d+)?$`)
	// detailPattern matches the ledgers that hold the amounts of another's entries.
	detailPattern = regexp.MustCompile(`(?i)^(detailed|dtld)`)
	// postedPattern matches Business Central's posted documents, which never change.
	// Its open ones, such as SalesHeader and SalesLine, have a posting date too.
	postedPattern = regexp.MustCompile(`(?i)^(posted|issued)|(invoice|inv|crmemo|shipment|receipt|rcpt)(header|hdr|line)(-\d+)?$`)
)

// Proposal is what a new config says about one entity.
type Proposal struct {
	Entity string `json:"entity"`
	Path   string `json:"path,omitempty"`
	// DateColumn is proposed only for a ledger, or a dataset that is partitioned by date.
	DateColumn string `json:"date_column,omitempty"`
	// Optional is the date column of a table that may be archived after some
	// thought: a posted document, or a detailed ledger.
	Optional    string   `json:"optional_date_column,omitempty"`
	DateColumns []string `json:"date_columns"`
	// Where keeps open entries live, since they are still going to change.
	Where     *rule.Guard `json:"-"`
	WhereText string      `json:"where,omitempty"`
	Stored    *rule.Rule  `json:"stored_rule,omitempty"`
	// FiscalYear is the one that the entity remembers.
	FiscalYear calendar.FiscalYear `json:"fiscal_year_start,omitzero"`
}

// RememberedYear returns the fiscal year of the entities that remember one. If they
// disagree, or there are none, it returns the calendar year.
func RememberedYear(proposals []Proposal) calendar.FiscalYear {
	var year, none calendar.FiscalYear
	for _, p := range proposals {
		year = cmp.Or(year, p.FiscalYear)
		if p.FiscalYear != none && p.FiscalYear != year {
			return none
		}
	}
	return year
}

// Propose looks at an entity's columns, and at its rule if it has one. It
// proposes nothing for master data or open documents: however old such a row is,
// live reports still need it.
func Propose(name string, columns []manifest.Attribute, stored *rule.Rule) Proposal {
	p := Proposal{Entity: name, DateColumns: []string{}, Stored: stored}
	var dates, switches []manifest.Candidate
	for _, column := range columns {
		candidate := manifest.Candidate{Name: column.Name, DisplayName: column.DisplayName}
		switch column.Format {
		case manifest.Date:
			dates, p.DateColumns = append(dates, candidate), append(p.DateColumns, column.Name)
		case manifest.Boolean:
			switches = append(switches, candidate)
		}
	}
	switch {
	case stored != nil:
		p.DateColumn = stored.Column
	case detailPattern.MatchString(name), postedPattern.MatchString(name):
		p.Optional = columnNamed("Posting Date", dates)
	case ledgerPattern.MatchString(name):
		// Budget entries have only a Date.
		p.DateColumn = cmp.Or(columnNamed("Posting Date", dates), columnNamed("Date", dates))
		if open := columnNamed("Open", switches); open != "" && p.DateColumn != "" {
			p.Where = &rule.Guard{Column: open, Op: rule.Equal, Value: "false"}
			p.WhereText = p.Where.String()
		}
	}
	return p
}

// columnNamed returns "" unless exactly one column has the name.
func columnNamed(name string, columns []manifest.Candidate) string {
	found, _ := manifest.Match("column", name, columns)
	return found
}

// ForDataset adds what the entity's folders say. A dataset that is partitioned by
// date is a record of events, so those keys are proposed as its date column.
func (p Proposal) ForDataset(s *entity.Snapshot) Proposal {
	p.Path = s.Layout.Path()
	at := slices.IndexFunc(s.Files, func(f entity.File) bool { return !f.Partition.HasNull() })
	if at >= 0 && p.Stored == nil {
		if keys := rule.DatesByKeys(s.Files[at].Keys()); keys != "" {
			p.DateColumn, p.Optional, p.DateColumns = keys, "", append([]string{keys}, p.DateColumns...)
		}
	}
	return p
}
