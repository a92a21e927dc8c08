package retain

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/rewrite"
)

// markNotes finds the notes in footers, such as pandas' df.attrs, that quote a guard's value
// or a text that only erased rows have. It adds the files that hold them to the plan.
func (p *plan) markNotes(ctx context.Context, s *search) error {
	var (
		mu    sync.Mutex
		files = slices.Concat(p.stored, p.removed)
		// texts and holders have an entry for each note.
		texts   = map[string]string{}
		holders = map[string][]*rewrite.File{}
	)
	err := eachOpened(ctx, files, func(_ context.Context, f *rewrite.File, opened *columnar.File) error {
		notes := opened.Schema.Notes()
		mu.Lock()
		defer mu.Unlock()
		for note, text := range notes {
			texts[note], holders[note] = text, append(holders[note], f)
		}
		return nil
	})
	if err != nil || len(texts) == 0 {
		return err
	}
	erased, err := p.erasedTextsIn(ctx, files, texts)
	if err != nil {
		return err
	}
	p.erased.Notes = map[string]bool{}
	for note, text := range texts {
		// Where only columns are blanked, the guards' values may stay.
		_, quotesGuard := s.guardQuotedIn(text)
		if quotesGuard && p.columns == nil || slices.ContainsFunc(erased, func(value string) bool { return quotes(text, value) }) {
			p.erased.Notes[note] = true
			for _, f := range holders[note] {
				p.leftovers[f] = true
			}
		}
	}
	if len(p.erased.Notes) > 0 {
		p.notes = append(p.notes, "the erasure also empties footer metadata, such as pandas' df.attrs, that quotes an erased value; have the job leave it out too")
	}
	return nil
}

// erasedTextsIn returns the values that erased rows have, no row keeps, and one of texts may quote.
func (p *plan) erasedTextsIn(ctx context.Context, files []*rewrite.File, texts map[string]string) ([]string, error) {
	var all strings.Builder
	for _, text := range texts {
		fmt.Fprintln(&all, strings.ToLower(text))
	}
	anyColumn, found := func(string) bool { return true }, map[string]bool{}
	err := p.eachText(ctx, p.touched(files), anyColumn, func(value []byte, goes bool) {
		if goes && !found[string(value)] && strings.Contains(all.String(), strings.ToLower(string(value))) {
			found[string(value)] = true
		}
	})
	if err != nil || len(found) == 0 {
		return nil, err
	}
	err = p.eachText(ctx, files, anyColumn, func(value []byte, goes bool) {
		if !goes {
			delete(found, string(value))
		}
	})
	return slices.Collect(maps.Keys(found)), err
}
