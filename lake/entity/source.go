package entity

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/lakearchive/lakearchive/lake"
)

// ScalePrefix starts the name of a column of offloaded rows that holds the scale of each value of another.
const ScalePrefix = "lakearchive_scale_"

// Source is the database table whose offloaded rows an entity holds.
type Source struct {
	Table string `json:"table"`
	// Key holds the columns of the table's key, without which a row cannot go back.
	Key []string `json:"key,omitempty"`
	// Required holds the columns that may not be null there, or that tie a row to its parent or children.
	Required []string `json:"required,omitempty"`
	// Computed holds each input of each generated column.
	Computed []Computed `json:"computed,omitempty"`
	// Text holds the columns that are stored as text, but that the database does not compare letter by letter.
	Text map[string]TextKind `json:"text,omitempty"`
	// Referenced holds the table's key, and those by which other rows point at its rows. Expire and erase keep those of the rows that they destroy.
	Referenced []Referenced `json:"referenced,omitempty"`
	// DatedBy holds each way in which the rows were dated when they left.
	DatedBy []Dating `json:"dated_by,omitempty"`
	// InTransfer says that some rows may be in both places. They are known by their
	// places in their files, so no other command may write until that is settled.
	InTransfer bool `json:"in_transfer,omitempty"`
}

// Computed says that the database computes a column from another, whose value it may thus give away.
type Computed struct {
	Column string `json:"column"`
	From   string `json:"from"`
}

// Dating is how a SQL rule dates the rows of its table, and with them their children.
type Dating struct {
	// Table is the rule's, and Entity holds its rows.
	Table  string `json:"table"`
	Entity string `json:"entity"`
	Column string `json:"column"`
	// Via holds the table's columns that point at a time dimension, if Column is one of that.
	Via string `json:"via,omitempty"`
}

// Referenced is some columns of an offloaded table that other rows point at.
type Referenced struct {
	// ID changes whenever the same row would get another hash.
	ID      string             `json:"id"`
	Columns []ReferencedColumn `json:"columns"`
}

// ReferencedColumn is one column of a [Referenced]. Spaces at the end of text do not count.
type ReferencedColumn struct {
	Name     string `json:"name"`
	IsText   bool   `json:"text,omitempty"`
	Caseless bool   `json:"caseless,omitempty"`
}

// Hash returns that of a row's physical values in the columns. It is stored, so it must never change.
func (r Referenced) Hash(values [][]byte) xxh3.Uint128 {
	var room [128]byte
	all := append(room[:0], r.ID...)
	for i, value := range values {
		if r.Columns[i].IsText {
			value = bytes.TrimRight(value, " ")
		}
		if r.Columns[i].Caseless {
			value = bytes.ToLower(value)
		}
		all = append(binary.AppendUvarint(all, uint64(len(value))), value...)
	}
	return xxh3.Hash128(all)
}

// TextKind says what the text in a column of an offloaded table stands for. Its names are part of the format.
type TextKind string

// The kinds of text.
const (
	CaselessText  TextKind = "caseless"
	NumberText    TextKind = "number"
	MoneyText     TextKind = "money" // as PostgreSQL prints it in the C locale: -$1,234.50
	DateText      TextKind = "date"
	TimestampText TextKind = "timestamp"
)

// SetSource stores the entity's source with the commit.
func (r *Run) SetSource(source Source) { r.edit(func(c *change) { c.memory.Source = source }) }

// TransferNotice says what it means that rows are in transfer, or returns "" if none are.
func (s Source) TransferNotice() string {
	if !s.InTransfer {
		return ""
	}
	return fmt.Sprintf("some of its rows may be in the table %s too, since a SQL rule is at work or has died; "+
		"sql run or sql verify leaves each in one place", s.Table)
}

// checkTransfer keeps other commands from writing while rows are in transfer. A loss can still be dealt with.
func (s *Snapshot) checkTransfer(opts Options) error {
	if !s.State.Source.InTransfer || opts.Transfers || opts.acceptsLoss {
		return nil
	}
	return fmt.Errorf("%s is %w: %s", s.Name, lake.ErrLocked, s.State.Source.TransferNotice())
}

// CheckHasSides refuses to move the rows of an offloaded table between live and archive.
func (s *Snapshot) CheckHasSides() error {
	if s.State.Source.Table == "" {
		return nil
	}
	return lake.Invalidf("%s holds rows that were offloaded from a database, and all of them are archived; "+
		"its SQL rule has the cutoff, and sql restore brings rows back", s.Name)
}
