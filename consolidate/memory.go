package consolidate

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rule"
)

// settingKey names the memory in an entity's state.
const settingKey = entity.ConsolidateSetting

// memory is what one consolidation leaves for the next.
type memory struct {
	// Deltas holds each delta that has been read and may still be there, by base name.
	Deltas map[string]deltaRecord `json:"deltas,omitempty"`
	// Companies is by [rule.CompanyKey].
	Companies map[string]companyRecord `json:"companies,omitempty"`

	// Losses is how many accepted losses the records of the deltas have seen.
	Losses int `json:"losses,omitempty"`

	Window Window `json:"delete_window,omitzero"`
	// KnowsBackdated says that a merge under this window has looked for stored backdated rows.
	KnowsBackdated bool `json:"knows_backdated,omitempty"`
	// WindowColumn is as the user typed it, and WindowField the column that this
	// meant, which is found again by its field number after a change of caption.
	WindowColumn string `json:"delete_window_column,omitempty"`
	WindowField  string `json:"delete_window_field,omitempty"`

	// Lake format 1 recorded only the version of each delta, and the company of the
	// last rebuild, which is empty for all.
	Applied map[string]lake.Version `json:"applied,omitempty"`
	Rebuilt *string                 `json:"rebuilt,omitempty"`
}

// deltaRecord describes a delta as it was last read.
type deltaRecord struct {
	Version lake.Version `json:"version"`
	Size    int64        `json:"size"`
	Rows    int64        `json:"rows"`
	// Seen is when a run first saw this version, by that run's clock.
	Seen time.Time `json:"seen"`
	// Written is the time that it had when a run first saw it at this size.
	Written   time.Time                 `json:"written,omitzero"`
	Companies map[string]companyInDelta `json:"companies,omitempty"`
}

// has reports whether the rows of any company are of that kind.
func (r deltaRecord) has(kind deltaKind) bool {
	for _, part := range r.Companies {
		if part.Kind == kind {
			return true
		}
	}
	return false
}

// companyInDelta describes the rows that one delta has of one company.
type companyInDelta struct {
	Kind deltaKind `json:"kind,omitempty"`
	// Rows leaves out deletions, as do Low and High, the range of the timestamps.
	Rows int64 `json:"rows,omitempty"`
	Low  int64 `json:"low,omitempty"`
	High int64 `json:"high,omitempty"`
}

// deltaKind says what a delta's rows show about the source.
type deltaKind string

const (
	// ordinary rows are newer than all that came before them.
	ordinary deltaKind = ""
	// resent rows are not, as after a reset of the table.
	resent deltaKind = "resent"
	// older rows are behind the stored rows of their keys, as after a restore.
	older deltaKind = "older"
	// loaded rows were loaded by a rebuild.
	loaded deltaKind = "loaded"
	// replaced rows are from before a reset that a rebuild has followed. They
	// must never be applied again.
	replaced deltaKind = "replaced"
	// putBack rows are from before such a reset too, but came only after the
	// rebuild. So they are not in removed/, and their delta is kept.
	putBack deltaKind = "put back"
)

// showsReset reports whether the delta is part of a reset that no rebuild has followed.
func (k deltaKind) showsReset() bool { return k == resent || k == older }

// predatesRebuild reports whether the rows must not be applied.
func (k deltaKind) predatesRebuild() bool { return k == replaced || k == putBack }

// companyRecord is what tells a new reset of a company from an old one.
type companyRecord struct {
	// FirstDelta is when the first delta with its rows was written. A drop clears it.
	FirstDelta time.Time `json:"first_delta,omitzero"`
	// LastDelta is when the latest delta with its rows or deletions was written, if one has come since the last rebuild.
	LastDelta time.Time `json:"last_delta,omitzero"`
	// LastDeleted is when the latest delta with its rows that a run has deleted was written.
	LastDeleted time.Time `json:"last_deleted,omitzero"`
	// Newest is the highest timestamp that a delta has brought since the last rebuild.
	Newest int64 `json:"newest,omitempty"`
	// Name is how the last rebuild spelled the company.
	Name string `json:"name,omitempty"`
	// Of the last rebuild, RebuiltBy is the number of its run, and Reset and Rebuilt
	// say when its first and its last delta were written. After a drop, Reset is just
	// after the company's last delta.
	RebuiltBy int64     `json:"rebuilt_by,omitempty"`
	Reset     time.Time `json:"reset,omitzero"`
	Rebuilt   time.Time `json:"rebuilt,omitzero"`
	// Replaced is the highest timestamp that was stored before it.
	Replaced int64 `json:"replaced,omitempty"`
	// Shrunk says that it loaded rows under the flags that also drop a company.
	// Dropped says that it loaded none, and dropped the rows of that spelling.
	Shrunk  bool `json:"shrunk,omitempty"`
	Dropped bool `json:"dropped,omitempty"`
	// NewName is the key of the company that a dropped one became, and Unrelated holds those
	// that the user has said it did not.
	NewName   string   `json:"new_name,omitempty"`
	Unrelated []string `json:"unrelated,omitempty"`
	// Became outlasts further rebuilds. It is read through [companyRecord.laterNames].
	Became []laterName `json:"became,omitempty"`
	// GivenUpBy is read through [companyRecord.givenUpBy].
	GivenUpBy int64 `json:"given_up_by,omitempty"`
	// Recent is used only under a delete window.
	Recent recentChanges `json:"recent,omitzero"`
	// Gone describes the deleted deltas of the last reset.
	Gone goneDeltas `json:"gone,omitzero"`
}

type goneDeltas struct {
	// Written is when the last of them was written.
	Written time.Time `json:"written"`
	Low     int64     `json:"low"`
	High    int64     `json:"high"`
	// Rows leaves out any delta that overlaps an earlier one.
	Rows int64 `json:"rows,omitempty"`
}

// leadUpTo reports whether deltas whose lowest timestamp is low continue the
// deleted ones, rather than begin the export anew.
func (g goneDeltas) leadUpTo(low int64) bool {
	return g != goneDeltas{} && low > g.Low+(g.High-g.Low)/2
}

// spans reports whether a row with that timestamp may have been in them.
func (g goneDeltas) spans(timestamp int64) bool {
	return g.Rows > 0 && g.Low <= timestamp && timestamp <= g.High
}

// recall returns a memory that the caller may change.
func recall(s *entity.Snapshot) (memory, error) {
	m, err := entity.Setting[memory](s, settingKey)
	if m.Deltas == nil {
		m.Deltas = map[string]deltaRecord{}
	}
	if m.Companies == nil {
		m.Companies = map[string]companyRecord{}
	}
	for name, version := range m.Applied {
		m.Deltas[name] = deltaRecord{Version: version, Rows: readByFormat1}
	}
	m.Applied = nil
	// A delta that is still there may hold the last copy of rows that were lost.
	if losses := len(s.State.Account.Losses); m.Losses != losses {
		m.Losses = losses
		for name, record := range m.Deltas {
			record.Version = lake.Absent
			m.Deltas[name] = record
		}
	}
	return m, err
}

// of returns the record of a delta, and whether there is one. A file that has
// shrunk is another one under the same name.
func (m memory) of(e lake.Entry) (deltaRecord, bool) {
	record, known := m.Deltas[path.Base(e.Name)]
	if e.Size < record.Size {
		return deltaRecord{}, false
	}
	return record, known
}

// unread returns the deltas that have not been read at their present version.
func (m memory) unread(deltas []lake.Entry) []lake.Entry {
	return slices.DeleteFunc(slices.Clone(deltas), func(e lake.Entry) bool { return m.Deltas[path.Base(e.Name)].Version == e.Version })
}

// Unread returns those of an entity's deltas that have rows yet to be merged. The
// others only wait to be deleted.
func Unread(s *entity.Snapshot, deltas []lake.Entry) ([]lake.Entry, error) {
	m, err := recall(s)
	return m.unread(deltas), err
}

// Unmerged returns the unread deltas, and those whose rows wait for a rebuild.
func Unmerged(s *entity.Snapshot, deltas []lake.Entry) ([]lake.Entry, error) {
	m, err := recall(s)
	return slices.DeleteFunc(slices.Clone(deltas), func(e lake.Entry) bool {
		record := m.Deltas[path.Base(e.Name)]
		return record.Version == e.Version && !record.has(older)
	}), err
}

// rebuiltSince returns the companies that have been rebuilt, and that only
// consolidations have written since.
func (m memory) rebuiltSince(state entity.State) map[string]companyRecord {
	companies := maps.Clone(m.Companies)
	maps.DeleteFunc(companies, func(_ string, c companyRecord) bool { return !state.AloneSinceRun(c.RebuiltBy) })
	return companies
}

// wasRebuilt reports whether a rebuild has ever replaced the company.
func (m memory) wasRebuilt(company string) bool {
	return !m.Companies[company].Rebuilt.IsZero() || m.Rebuilt != nil && (*m.Rebuilt == "" || rule.CompanyKey(*m.Rebuilt) == company)
}

// hasCompanyNewerThan reports whether any company's first delta was written after t.
func (m memory) hasCompanyNewerThan(t time.Time) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(m.Companies)), func(c companyRecord) bool { return c.FirstDelta.After(t) })
}

// predatesRebuild reports whether a delta's rows of a company are from before a reset
// that a rebuild has followed.
func (m memory) predatesRebuild(d *delta, company string) bool {
	if part, known := d.before.Companies[company]; known {
		return part.Kind.predatesRebuild()
	}
	return d.begun().Before(m.Companies[company].Reset)
}

// learn records the deltas that have been read, in order of export, and judges
// their kind by their timestamps.
func (m memory) learn(in *incoming) {
	for _, d := range in.deltas {
		record := deltaRecord{Version: d.Version, Size: d.Size, Rows: d.rows, Written: d.Modified, Companies: map[string]companyInDelta{}}
		if d.wasRead() {
			record.Seen = d.before.Seen
		}
		maps.Copy(record.Companies, d.before.Companies)
		for company := range d.predating {
			if !record.Companies[company].Kind.predatesRebuild() {
				record.Companies[company] = companyInDelta{Kind: putBack}
			}
		}
		for company, rows := range d.byCompany(in.companies) {
			part, known := record.Companies[company], m.Companies[company]
			part.Rows, part.Low, part.High = rows.rows, rows.low, rows.high
			if part.Kind == ordinary && rows.newRows > 0 && rows.newLow <= known.Newest {
				part.Kind = resent
			}
			if known.isVacant() {
				m.bypass(company, known.NewName)
			}
			known.Newest, known.FirstDelta = max(known.Newest, rows.high), cmp.Or(known.FirstDelta, d.Modified)
			known.LastDelta = slices.MaxFunc([]time.Time{known.LastDelta, d.Modified}, time.Time.Compare)
			record.Companies[company], m.Companies[company] = part, known
		}
		m.Deltas[path.Base(d.Name)] = record
	}
}

// learnFromKeys judges the kind of the deltas again, by how their rows compared
// with the stored ones.
func (m memory) learnFromKeys(in *incoming) {
	for _, d := range in.deltas {
		parts := m.Deltas[path.Base(d.Name)].Companies
		for company, rows := range d.byCompany(in.companies) {
			part := parts[company]
			switch {
			case rows.older > 0:
				part.Kind = older
			case rows.equal > 0 && part.Kind == ordinary:
				part.Kind = resent
			}
			parts[company] = part
		}
	}
}
