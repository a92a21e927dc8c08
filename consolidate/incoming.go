package consolidate

import (
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/rule"
)

// incoming is the rows that a run may bring into the entity.
type incoming struct {
	files    []*rewrite.File
	versions *versions

	// deltas holds those that were read to their end, in order of export.
	deltas []*delta
	// byNumber also holds those that vanished; versions refer to it.
	byNumber      []*delta
	vanished      map[string]bool
	headers       []*header
	companies     *companies
	rows, rounded int64
	// newCompanies is by tag. See [incoming.noteNewCompanies].
	newCompanies map[uint64]bool
}

func (in *incoming) olderRows() (rows int64) {
	for _, d := range in.deltas {
		rows += d.olderRows()
	}
	return rows
}

// byCompany joins the shares of all deltas, by the key of their company.
func (in *incoming) byCompany() map[string]companyShare {
	joined := map[string]companyShare{}
	for _, d := range in.deltas {
		for key, share := range d.byCompany(in.companies) {
			sum := joined[key]
			sum.add(share)
			joined[key] = sum
		}
	}
	return joined
}

func (in *incoming) hasDeletions() bool {
	var rows int64
	for _, share := range in.byCompany() {
		rows += share.rows
	}
	for _, d := range in.deltas {
		rows -= d.rows
	}
	return rows < 0
}

// clockSkew is how far the source's clock may differ from the store's.
const clockSkew = 15 * time.Minute

// delta is a file that is being read, or has been.
type delta struct {
	lake.Entry
	number uint32
	// before is its record from the last time it was read, if any.
	before deltaRecord
	// early says that it precedes the reset that a rebuild follows.
	early  bool
	header *header
	rows   int64
	// delivered is the $DeliveredDateTime of its first row, or the zero time.
	delivered time.Time
	// predating holds the companies whose rows were passed over, because a rebuild
	// has replaced them.
	predating map[string]bool
	// shares is by the number of the company.
	shares []companyShare
}

// wasRead reports whether an earlier run has read the delta as it is now.
func (d *delta) wasRead() bool { return d.before.Version == d.Version }

// begun returns a time by which the exporter had begun the delta. A copy changes the file's
// time. The time in its rows stays, but is by the source's clock.
func (d *delta) begun() time.Time {
	if latest := d.delivered.Add(clockSkew); !d.delivered.IsZero() && latest.Before(d.Modified) {
		return latest
	}
	return d.Modified
}

// companyShare counts what one delta has of one company.
type companyShare struct {
	present bool
	// rows leaves out deletions, and low and high span their timestamps. newRows
	// and newLow are the same for those that no run has read before.
	rows, low, high int64
	newRows, newLow int64
	// Of the new rows, older are behind the stored version of their key, and equal
	// have its timestamp.
	older, equal int64
	// changes says that one of the new rows is added to the lake, or replaces an older one.
	changes bool
}

func (d *delta) share(company uint16) *companyShare {
	if missing := int(company) + 1 - len(d.shares); missing > 0 {
		d.shares = append(d.shares, make([]companyShare, missing)...)
	}
	return &d.shares[company]
}

func (s *companyShare) add(other companyShare) {
	if other.rows > 0 && (s.rows == 0 || other.low < s.low) {
		s.low = other.low
	}
	if other.newRows > 0 && (s.newRows == 0 || other.newLow < s.newLow) {
		s.newLow = other.newLow
	}
	s.present, s.high = s.present || other.present, max(s.high, other.high)
	s.rows, s.newRows, s.older, s.equal = s.rows+other.rows, s.newRows+other.newRows, s.older+other.older, s.equal+other.equal
}

// byCompany joins the shares of all spellings of each company.
func (d *delta) byCompany(all *companies) map[string]companyShare {
	joined := map[string]companyShare{}
	for number, share := range d.shares {
		if share.present {
			sum := joined[all.list[number].key]
			sum.add(share)
			joined[all.list[number].key] = sum
		}
	}
	return joined
}

func (d *delta) olderRows() (rows int64) {
	for _, share := range d.shares {
		rows += share.older
	}
	return rows
}

// companies numbers the spellings of $Company that a run meets in deltas.
type companies struct {
	mu      sync.Mutex
	list    []company
	numbers map[string]uint16
}

type company struct {
	name string
	// key is the same for all spellings, and tag is how tombstones know this one.
	key string
	tag uint64
}

func newCompany(name []byte) company {
	return company{name: string(name), key: rule.CompanyKey(string(name)), tag: keyindex.CompanyOf(name).Tag()}
}

// number may be called concurrently. name is nil if there is no such column.
func (c *companies) number(name []byte) (uint16, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if number, ok := c.numbers[string(name)]; ok {
		return number, nil
	}
	if len(c.list) > math.MaxUint16 {
		return 0, fmt.Errorf("the deltas name over %d companies; check that their %s column holds companies", math.MaxUint16, rule.CompanyColumn)
	}
	number := uint16(len(c.list))
	c.numbers[string(name)], c.list = number, append(c.list, newCompany(name))
	return number, nil
}

func (c *companies) keyOf(number uint16) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.list[number].key
}
