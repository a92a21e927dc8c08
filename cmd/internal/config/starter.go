package config

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake/rule"
)

const starterHead = `# lakearchive run consolidates every entity of the lake, then splits those that
# have a cutoff. Try a change with: lakearchive run --dry-run
lake: %s

# Keep a Delta table of each entity in tables/, which Fabric, Databricks and Synapse
# can read at any moment. It stores the data a second time. To do without: false
publish: true

# keep_versions: 2d           # how long the older versions of a table stay readable
%-29s # month-day; fy and fy-1 count from it
# time_zone: UTC              # gives today, and the day of a timestamp
# settle: 1h                  # how long a delta stands unchanged before it is deleted
# schedule: "*/15 * * * *"    # cron in UTC, for lakearchive schedule and run --due

# To start archiving, remove the # and the space before "before:". It applies to
# every entity below that has a date_column and no before of its own. A cutoff is a
# date (2025-01-01), a time ago (-2y, -18m) or the start of a fiscal year (fy, fy-1).
# before: fy-1

# If you purge old entries in Business Central and want the lake to keep them,
# give those entities a delete_window, such as 2y, before the first run.
entities:
`

const starterTail = `
# Notices go out when a scheduled run, or run --notify, first fails or recovers.
# notify:
#   webhook: ${TEAMS_URL}
#   smtp: ${SMTP_URL}
#   to: [data@example.com]
`

// Starter returns a commented config. It sets no cutoff: which years are
// closed is not something that the lake can tell.
func Starter(lake string, proposals []Proposal) string {
	var text strings.Builder
	yearLine := "# fiscal_year_start: 01-01"
	if year := RememberedYear(proposals); year != (calendar.FiscalYear{}) {
		yearLine = "fiscal_year_start: " + year.String()
	}
	fmt.Fprintf(&text, starterHead, scalar(lake), yearLine)
	for _, p := range proposals {
		if p.DateColumn != "" || p.Path != "" {
			text.WriteString(p.section())
		}
	}
	heading := "\n  # These can be archived too, but live reports then miss the old rows that\n  # belong to entries which are still open:\n"
	for _, p := range proposals {
		if p.Optional != "" && p.Path == "" {
			fmt.Fprintf(&text, "%s  # %s:\n  #   date_column: %s\n", heading, scalar(p.Entity), scalar(p.Optional))
			heading = ""
		}
	}
	return text.String() + starterTail
}

func (p Proposal) section() string {
	text := fmt.Sprintf("  %s:\n", scalar(p.Entity))
	if p.Path != "" {
		text += fmt.Sprintf("    path: %s\n", scalar(p.Path))
	}
	if p.DateColumn == "" {
		text += fmt.Sprintf("    # date_column: COLUMN%s\n", p.alternatives(""))
	} else {
		text += fmt.Sprintf("    date_column: %s%s\n", scalar(p.DateColumn), p.alternatives(p.DateColumn))
	}
	if p.Where != nil {
		text += fmt.Sprintf("    where: [%s]    # open entries stay live\n", strconv.Quote(p.WhereText))
	}
	if p.Stored != nil {
		text += storedKeys(*p.Stored)
	}
	return text
}

// storedKeys writes out all of a rule but its column and its cutoff. A restore forgets
// the rule, and the next split would otherwise archive rows that it kept live.
func storedKeys(stored rule.Rule) (text string) {
	if len(stored.Where) > 0 {
		var guards []string
		for _, guard := range stored.Where {
			guards = append(guards, strconv.Quote(guard.String()))
		}
		text += fmt.Sprintf("    where: [%s]\n", strings.Join(guards, ", "))
	}
	if len(stored.CompanyBefore) > 0 {
		text += "    company_before:\n"
	}
	for _, company := range slices.Sorted(maps.Keys(stored.CompanyBefore)) {
		text += fmt.Sprintf("      %s: %s\n", scalar(company), stored.CompanyBefore[company])
	}
	if stored.TimeZone != "" {
		text += fmt.Sprintf("    time_zone: %s\n", scalar(stored.TimeZone))
	}
	return text + fmt.Sprintf("    # It is split already, and keeps this rule: %s\n", strconv.Quote(stored.String()))
}

func (p Proposal) alternatives(chosen string) string {
	var others []string
	for _, name := range slices.DeleteFunc(slices.Clone(p.DateColumns), func(name string) bool { return name == chosen }) {
		others = append(others, scalar(name))
	}
	if len(others) == 0 {
		return ""
	}
	return "    # or " + strings.Join(others, ", ")
}

// scalar returns text as YAML on one line, quoted only if it needs to be.
func scalar(text string) string {
	if encoded, err := yaml.Marshal(text); err == nil && string(encoded) == text+"\n" {
		return text
	}
	return strconv.Quote(text)
}
