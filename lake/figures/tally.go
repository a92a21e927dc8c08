package figures

import (
	"cmp"
	"math/big"
	"slices"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/lake/scan"
)

// nearestRows is how many rows are shown from each side of the cutoff.
const nearestRows = 3

// A cell holds the rows of one company, year and side.
type cell struct {
	company string
	year    int
	side    entity.Side
	rows    int64
}

type tallyCompany struct {
	name   string
	cutoff int32
	// cells holds, by twice the year's slot plus the side, an index into the
	// tally's cells plus one.
	cells []uint32
}

type candidate struct {
	days int64 // from the cutoff
	at   scan.Place
}

// A tally is one worker's share of a summation.
type tally struct {
	cells     []cell
	sums      map[amount][]columnar.Sum // by cell
	misplaced int64
	nearest   [2][]candidate // by side, nearest first

	companies  map[string]*tallyCompany
	years      []int // by slot
	slotOfYear map[int]int
	// slotOfDay holds the year's slot plus one for the days from 1970 to 2149.
	slotOfDay [1 << 16]uint16

	// Memory for one batch.
	routing   rule.Routing
	companyOf []*tallyCompany
	cellOfRow []uint32

	companiesOfValues columnar.Evaluator[*tallyCompany]
}

func (t *tally) add(s *summation, p *pass, b *scan.Batch) error {
	if s.Dating != nil {
		if err := p.Route(b, &t.routing); err != nil {
			return err
		}
	} else {
		t.routing.Days = scan.PerRow(nil, t.routing.Days, b, scan.Absent, func([]byte) int32 { return calendar.Blank })
	}
	t.companyOf = scan.PerRow(&t.companiesOfValues, t.companyOf, b, p.company, func(name []byte) *tallyCompany { return t.company(s, name) })
	t.cellOfRow = slices.Grow(t.cellOfRow[:0], b.Rows)[:b.Rows]
	for row, company := range t.companyOf {
		side := p.side
		if s.Preview {
			side = entity.Side(t.routing.Sides[row])
		}
		t.cellOfRow[row] = t.cell(company, t.slot(s, t.routing.Days[row]), side)
	}
	if p.counts {
		t.count(s, p, b)
	}
	for i, a := range p.amounts {
		sums := append(t.sums[a], make([]columnar.Sum, len(t.cells)-len(t.sums[a]))...)
		values, contradicted := p.valuesThatCount(i, b)
		if contradicted {
			s.contradicted.Store(a.name, true)
		}
		addColumn(sums, t.cellOfRow, p.Column(p.positions[i]).Type, &values)
		t.sums[a] = sums
	}
	return nil
}

// valuesThatCount returns an amount's values, with a null in each row that has one under a
// preferred caption. contradicted says that the two differ in some row.
func (p *pass) valuesThatCount(amount int, b *scan.Batch) (values columnar.Vector, contradicted bool) {
	own := p.positions[amount]
	values = b.Vectors[own]
	number := func(position, row int) *big.Rat {
		var sum columnar.Sum
		stored := p.Column(position).Type
		sum.Add(stored.Decimal(b.Bytes(position, row)))
		return sum.Rat(stored.Scale)
	}
	for _, preferred := range p.preferred[amount] {
		values.Codes = slices.Clone(values.Codes)
		for row := range b.Rows {
			if !values.IsNull(row) && !b.Vectors[preferred].IsNull(row) {
				contradicted = contradicted || number(own, row).Cmp(number(preferred, row)) != 0
				values.Codes[row] = columnar.Null
			}
		}
	}
	return values, contradicted
}

// count counts the rows, and with a rule finds the misplaced and the nearest.
func (t *tally) count(s *summation, p *pass, b *scan.Batch) {
	for row, index := range t.cellOfRow {
		cell := &t.cells[index]
		cell.rows++
		if s.Rule == nil {
			continue
		}
		if entity.Side(t.routing.Sides[row]) != cell.side {
			t.misplaced++
		}
		day, kept := t.routing.Days[row], t.nearest[cell.side]
		days := int64(day) - int64(t.companyOf[row].cutoff)
		days = max(days, -days)
		if day != calendar.Blank && (len(kept) < nearestRows || days <= kept[nearestRows-1].days) {
			t.nearest[cell.side] = nearest(append(kept, candidate{days, scan.PlaceOf(p.fileIndex, b.FirstRow+int64(row))}))
		}
	}
}

func addColumn(sums []columnar.Sum, cellOfRow []uint32, t columnar.Type, v *columnar.Vector) {
	codes := v.Codes[:len(cellOfRow)]
	if t.Physical == columnar.Int64 { // Spark's decimal(18,5), so worth a loop of its own
		numbers := v.Values.Int64s()
		for row, code := range codes {
			if uint(code) < uint(len(numbers)) { // not null
				sums[cellOfRow[row]].Add(columnar.NewInt128(numbers[code]))
			}
		}
		return
	}
	for row, code := range codes {
		if code != columnar.Null {
			sums[cellOfRow[row]].Add(t.Decimal(v.Values.At(code)))
		}
	}
}

func (t *tally) company(s *summation, name []byte) *tallyCompany {
	company := t.companies[string(name)]
	if company == nil {
		company = &tallyCompany{name: string(name)}
		if s.Rule != nil {
			company.cutoff, _ = s.Rule.Cutoff(company.name).Number() // binding the rule has checked it
		}
		t.companies[company.name] = company
	}
	return company
}

// slot numbers the years in the order in which they turn up.
func (t *tally) slot(s *summation, day int32) int {
	if uint32(day) < uint32(len(t.slotOfDay)) && t.slotOfDay[day] != 0 {
		return int(t.slotOfDay[day]) - 1
	}
	return t.findSlot(s, day)
}

func (t *tally) findSlot(s *summation, day int32) int {
	year := calendar.YearOf(day, s.YearStart)
	slot, ok := t.slotOfYear[year]
	if !ok {
		slot, t.years = len(t.years), append(t.years, year)
		t.slotOfYear[year] = slot
	}
	if uint32(day) < uint32(len(t.slotOfDay)) {
		t.slotOfDay[day] = uint16(slot + 1)
	}
	return slot
}

func (t *tally) cell(company *tallyCompany, slot int, side entity.Side) uint32 {
	at := 2*slot + int(side)
	if at >= len(company.cells) || company.cells[at] == 0 {
		company.cells = append(company.cells, make([]uint32, max(0, at+1-len(company.cells)))...)
		t.cells = append(t.cells, cell{company: company.name, year: t.years[slot], side: side})
		company.cells[at] = uint32(len(t.cells))
	}
	return company.cells[at] - 1
}

func nearest(rows []candidate) []candidate {
	slices.SortFunc(rows, func(a, b candidate) int { return cmp.Or(cmp.Compare(a.days, b.days), cmp.Compare(a.at, b.at)) })
	return rows[:min(len(rows), nearestRows)]
}
