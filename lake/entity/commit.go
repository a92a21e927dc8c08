package entity

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake"
)

// prepareCommit returns the state to write at the commit point, once it has
// checked that the account adds up and that nothing else has written meanwhile.
func (r *updater) prepareCommit(ctx context.Context) (State, error) {
	files, dropped, err := r.survivors(ctx)
	if err != nil {
		return State{}, err
	}
	if err := r.lookOutside(ctx); err != nil {
		return State{}, err
	}
	state, err := r.nextState(files, dropped)
	if err != nil {
		return State{}, err
	}
	if err := r.enter(&state); err != nil {
		return State{}, err
	}
	if err := r.table.owe(ctx, r.Run, &state); err != nil {
		return State{}, err
	}
	r.enterRetention(&state)
	err = r.checkUnchanged(ctx, state.Pending)
	return r.withAttempt(state), cmp.Or(err, context.Cause(ctx))
}

func (r *Run) changesData() bool {
	c := &r.change
	// A loss may leave a side without the file that gives readers its schema.
	return c.touchedFiles || len(c.staged) > 0 || len(c.actions) > 0 || c.sorted || c.handBack || c.split != r.Snapshot.Split || c.split && c.loss != nil
}

// survivors returns the files, listed or staged, that outlive the commit, each
// with its side, and the listed or staged files that do not.
func (r *updater) survivors(ctx context.Context) (files, dropped []File, err error) {
	c, s := &r.change, r.Snapshot
	slices.SortFunc(s.Files, byName) // in case the command has reordered them
	for i, f := range s.Files {
		if told := c.actions[f.Name].file; f.Fingerprint == "" && told.Version == f.Version {
			s.Files[i].Rows, s.Files[i].Fingerprint = told.Rows, told.Fingerprint
		}
	}
	if err := s.Identify(ctx, r.st); err != nil {
		return nil, nil, err
	}
	if err := checkKeys(slices.Concat(s.Files[:min(len(s.Files), 1)], c.staged)); err != nil {
		return nil, nil, fmt.Errorf("the run staged rows outside the partitions of %s; "+
			"this is a fault in lakearchive, so please report it: %w", s.Name, err)
	}
	c.inherit(s.Files)

	matched := 0
	all := slices.Concat(c.staged, s.Files)
	files = all[:0]
	for _, f := range all {
		asked, ok := c.actions[f.Name]
		if ok && asked.file.Version == f.Version {
			matched++
		}
		f.Partition = cmp.Or(c.respelled[f.Name], f.Partition)
		if asked.drop {
			dropped = append(dropped, f)
			continue
		}
		if ok {
			f.Placed = f.Placed && f.Side == asked.file.Side
			f.Side, f.Dates, f.Increment = asked.file.Side, asked.file.Dates, asked.file.Increment
			f.Reason, f.RemovedBy = asked.file.Reason, asked.file.RemovedBy
		}
		files = append(files, c.settle(f))
	}
	if matched != len(c.actions) {
		return nil, nil, fmt.Errorf("the plan for %s names files that its listing does not hold; run again", s.Name)
	}
	r.forgetRequests()
	if !r.changesData() {
		return files, dropped, nil
	}
	return r.keepSchemas(ctx, files, dropped)
}

// forgetRequests frees what the command asked for each file, of which there may be
// tens of thousands, once the survivors are known. It keeps which files wait: what
// a producer has written since the split is only moved by a command that has looked
// whether it repeats stored rows. Nor does [PutBack] move a file, whose name tells a
// consolidation whether it is from before a rebuild.
func (r *updater) forgetRequests() {
	c := &r.change
	c.touchedFiles, c.waiting = len(c.staged)+len(c.actions) > 0, map[string]bool{}
	for _, f := range r.Snapshot.Files {
		mayWait := !r.state.Synapse.Claimed || c.putBack != nil && r.state.AwaitsCheck(f)
		if _, asked := c.actions[f.Name]; !asked && !c.sorted && mayWait && r.Snapshot.Loose(f) {
			c.waiting[f.Name] = true
		}
	}
	c.staged, c.actions = nil, nil
}

// inherit passes the doubts about the files that are dropped on to the staged
// files, which may hold their rows.
func (c *change) inherit(listed []File) {
	unplaced, unchecked := map[Side]bool{}, false
	for _, f := range listed {
		if c.actions[f.Name].drop {
			unplaced[f.Side] = unplaced[f.Side] || !f.Placed
			unchecked = unchecked || f.Unchecked
		}
	}
	slices.SortFunc(c.staged, byName)
	for i, f := range c.staged {
		if !c.putBack[f.Name] {
			c.staged[i].Placed, c.staged[i].Unchecked, c.staged[i].Arrived = !unplaced[f.Side], unchecked && !c.keptChecked[f.Name], false
			c.staged[i].Resent = c.keptNames[f.Name].Resent
		}
	}
}

// settle applies to one file what the command said of all of them.
func (c *change) settle(f File) File {
	if !c.split && f.Side == Archive {
		f.Side = Live
	}
	if !f.Side.isRemoved() {
		f.Reason, f.RemovedBy = "", ""
	}
	f.Placed, f.Unchecked = f.Placed || c.sorted, f.Unchecked && !c.checked
	f.Arrived = f.Arrived && !c.compared && !c.sorted && !c.claimed
	// Where there is a rule, files count as new until a split has placed them.
	judged := c.sorted || c.claimed || c.compared && c.memory.Rule == nil
	f.Resent, f.Overwrote = f.Resent && !judged, f.Overwrote && !judged
	if c.memory.Rule == nil {
		f.Placed, f.Dates = false, calendar.Range{}
	}
	return f
}

// nextState returns the state to write at the commit point. It reuses the memory
// of files.
func (r *updater) nextState(files, dropped []File) (State, error) {
	c, state := &r.change, r.state
	p := &Pending{
		Run: r.ID, Publish: c.auxiliary, Move: c.damaged, Deltas: c.deltas, Split: c.split,
		Before: state.Memory, WasSplit: r.Snapshot.Split,
	}
	p.Publish = slices.Grow(p.Publish, max(0, len(files)+len(dropped)-len(r.Snapshot.Files)))
	state.Memory, state.Pending, state.Files = c.memory, p, files[:0]
	state.Churn = r.nextChurn(dropped)
	state.LastExport = later(state.LastExport, c.lastExport)
	state.Auxiliary = c.auxiliaryAfter()
	state.Synapse.Keep = r.opts.KeepsSynapse(r.Snapshot)
	p.HandBack = c.handBack && (state.Synapse.Listing != nil || !state.Synapse.Keep)
	state.Synapse.Keep = state.Synapse.Keep && !c.handBack
	state.Synapse.Claimed = !c.handBack && (state.Synapse.Claimed || c.claimed || state.Synapse.Listing != nil)
	if !r.state.Consolidated() && state.Consolidated() {
		state.Synapse.AloneSince = state.Epoch
	}

	overwritten := map[string]bool{}
	for _, f := range files {
		to := r.layout.fileName(f, c.split, r.ID, len(p.Publish)+len(p.Move))
		source, isListed := find(r.Snapshot.Files, f.Name)
		if !isListed || r.changesData() && !c.waiting[f.Name] && path.Dir(f.Name) != path.Dir(to) {
			t := Transfer{From: f, To: to}
			if f.Side == Archive {
				t.Tier = c.memory.Archive.Tier
			}
			if over, kept := c.keptNames[f.Name]; kept {
				if listed, isThere := find(r.Snapshot.Files, over.Name); isThere {
					over = listed
				} else {
					// A repair brings it back as its producer's file, whose bytes may change.
					over.Version, f.Hash = lake.Absent, over.Hash
				}
				t.To, t.Over, overwritten[over.Name] = over.Name, &over, true
			}
			if isListed {
				t.From = source
				p.Move = append(p.Move, t)
			} else {
				p.Publish = append(p.Publish, t)
			}
			f.Name, f.Version = t.To, lake.Absent
		}
		if !f.Side.isRemoved() {
			state.Files = append(state.Files, f)
		}
	}
	state.Files = append(state.Files, c.stillMissing...)
	slices.SortFunc(state.Files, byName)

	p.Delete = make([]File, 0, len(dropped))
	for _, f := range dropped {
		if source, ok := find(r.Snapshot.Files, f.Name); ok {
			f = source
		}
		if !overwritten[f.Name] {
			p.Delete = append(p.Delete, f)
		}
	}
	for _, f := range c.discards {
		if !within(f.Name, r.layout.Home()) {
			return State{}, fmt.Errorf("discard %s: it is neither a delta nor an auxiliary file of %s", f.Name, r.Snapshot.Name)
		}
		p.Delete = append(p.Delete, f)
	}
	return state, nil
}

// checkUnchanged checks that the data files are as they were listed, and that
// the staged files are still there.
func (r *updater) checkUnchanged(ctx context.Context, p *Pending) error {
	expected := make(map[string]*File, len(r.Snapshot.Files)+len(p.Publish))
	expect := func(f *File) {
		if within(f.Name, r.layout.Root()) {
			expected[f.Name] = f
		}
	}
	for _, files := range [][]File{r.Snapshot.Files, p.Delete} {
		for i := range files {
			expect(&files[i])
		}
	}
	for _, transfers := range [][]Transfer{p.Publish, p.Move} {
		for i := range transfers {
			expect(&transfers[i].From)
		}
	}
	var others []lake.Entry
	for e, err := range r.st.List(ctx, r.layout.Root()+"/") {
		if err != nil {
			return err
		}
		if f := expected[e.Name]; f == nil {
			others = append(others, e)
		} else if f.Version == e.Version && f.Size == e.Size {
			delete(expected, e.Name)
		}
	}
	found := r.layout.classify(others)
	if len(found.problems) > 0 {
		return found.problems[0]
	}
	if len(found.data) > 0 {
		return &ChangedError{Name: found.data[0].Name}
	}
	if len(expected) > 0 {
		return &ChangedError{Name: slices.Min(slices.Collect(maps.Keys(expected)))}
	}
	return nil
}
