package entity

import (
	"context"
	"errors"
	"fmt"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/manifest"
)

// A Prelude makes a commit that the entity needs before any command's own, and that takes
// more knowledge of rows than this package has. It is given the command's options, without
// itself. If s shows that none is needed, it makes no request and returns the zero Outcome.
// Its errors are those of [Update].
type Prelude func(ctx context.Context, st lake.Store, s *Snapshot, opts Options) (Outcome, error)

// runPrelude returns the entity as o.Prelude has left it.
func (o Options) runPrelude(ctx context.Context, st lake.Store, s *Snapshot) (*Snapshot, Outcome, error) {
	prelude := o.Prelude
	if prelude == nil {
		return s, Outcome{}, nil
	}
	o.Prelude = nil
	first, err := prelude(ctx, st, s, o)
	// The command's own commit tries the table again, and reports on it.
	if _, committed := errors.AsType[*TableError](err); err != nil && !committed {
		return nil, Outcome{}, err
	}
	if first.Record.Run == "" {
		return s, first, nil
	}
	s, err = Load(ctx, st, s.Name)
	return s, first, first.standsDespite(err)
}

// standsDespite adds to a later error, if there is one, what a prelude has committed.
func (o Outcome) standsDespite(err error) error {
	if err == nil || o.Record.Run == "" {
		return err
	}
	did := "checked another tool's files or stored the delete window"
	if o.TookOver {
		did += " and taken the entity out of " + manifest.DeltasName
	}
	return fmt.Errorf("%w; before that, run %s had %s, which stands", err, o.Record.Run, did)
}
