package table

import (
	"cmp"
	"context"
	"maps"
	"path"
	"reflect"
	"slices"

	"github.com/google/uuid"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/manifest/deltalog"
)

// plan is what the next version changes.
type plan struct {
	// metadata is nil if it stays as it is.
	metadata *deltalog.Metadata
	copies   []newCopy
	removes  []deltalog.Add
}

// newCopy is a file that the table lacks. Its add action has no size yet.
type newCopy struct {
	source File
	name   string
	fit    fit
	add    deltalog.Add
}

func (p plan) empty() bool { return p.metadata == nil && len(p.copies) == 0 && len(p.removes) == 0 }

// content identifies what a file or its copy holds, and in which partition.
type content struct{ folder, fingerprint, hash string }

func (f File) content() content { return content{f.folder(), f.Fingerprint, f.Hash} }

func contentOf(a deltalog.Add) content {
	name, _ := deltalog.DecodePath(a.Path) // one that does not decode then matches no file
	return content{path.Dir(name), a.Tags[tagFingerprint], a.Tags[tagHash]}
}

// pair gives each file a copy of its own that has its content and that an accept
// function agrees to, or nil. Each function sees what those before it have left.
// pair returns the copies that no file got, too.
func pair(files []File, copies []deltalog.Add, accepts ...func(file int, a deltalog.Add) bool) (paired []*deltalog.Add, rest []deltalog.Add) {
	candidates, taken := make(map[content][]int, len(copies)), make([]bool, len(copies))
	for i, a := range copies {
		key := contentOf(a)
		candidates[key] = append(candidates[key], i)
	}
	paired = make([]*deltalog.Add, len(files))
	for _, accept := range accepts {
		for i, f := range files {
			if paired[i] != nil {
				continue
			}
			key := f.content()
			alike := candidates[key]
			if at := slices.IndexFunc(alike, func(c int) bool { return accept(i, copies[c]) }); at >= 0 {
				paired[i], taken[alike[at]] = &copies[alike[at]], true
				candidates[key] = slices.Delete(alike, at, at+1)
			}
		}
	}
	for i, a := range copies {
		if !taken[i] {
			rest = append(rest, a)
		}
	}
	return paired, rest
}

// columns is the table's next schema, and how each file relates to it.
type columns struct {
	schema schema
	// unchanged says that the files have the same shapes as the table's copies.
	unchanged bool
	// shapes holds the digest of each file's shape.
	shapes []string
	// rewritten holds the value of tagRewritten for each of those digests.
	rewritten map[string]string
	// published holds a copy for each fingerprint that the table has.
	published map[string]deltalog.Add
}

// planColumns reads a footer only where neither this run nor the log describes it.
func (s *syncer) planColumns(ctx context.Context) (columns, error) {
	files := s.req.Files
	c := columns{shapes: make([]string, len(files)), rewritten: map[string]string{}, published: map[string]deltalog.Add{}}
	for _, a := range s.log.Files {
		c.published[a.Tags[tagFingerprint]], c.rewritten[a.Tags[tagColumns]] = a, a.Tags[tagRewritten]
	}
	var unknown []int
	for i, f := range files {
		if c.shapes[i] = c.published[f.Fingerprint].Tags[tagColumns]; c.shapes[i] == "" {
			unknown = append(unknown, i)
		}
	}
	err := work.Requests(ctx, len(unknown), func(ctx context.Context, n int) error {
		found, err := s.req.Footers.read(ctx, s.st, files[unknown[n]])
		if err == nil {
			c.shapes[unknown[n]] = found.shape.digest
		}
		return err
	})
	if err != nil {
		return columns{}, err
	}
	samples := map[string]File{}
	for i, f := range files {
		if _, known := s.req.Footers.get(f.Fingerprint); known || samples[c.shapes[i]].Name == "" {
			samples[c.shapes[i]] = f
		}
	}

	if c.schema, err = schemaOf(s.log.Metadata); err != nil {
		return columns{}, s.unusable("%v", err)
	}
	keys := keysOf(files, c.schema.keys)
	sameShapes := slices.Equal(slices.Sorted(maps.Keys(samples)), slices.Sorted(maps.Keys(c.rewritten)))
	switch {
	case len(files) == 0 && len(s.req.Columns) > 0:
		c.schema, err = joinShapes([]*shape{newShape(s.req.Columns)}, keys)
	case len(files) == 0 || sameShapes && reflect.DeepEqual(keys, c.schema.keys):
		c.unchanged = true
	default:
		c.schema, c.rewritten, err = s.joinSamples(ctx, samples, keys)
	}
	return c, err
}

// joinSamples makes the schema from one file of each shape.
func (s *syncer) joinSamples(ctx context.Context, samples map[string]File, keys []deltalog.Field) (schema, map[string]string, error) {
	var shapes []*shape
	// The log may know a shape by another digest than the one that its footer gives now.
	byDigest := map[string]*shape{}
	for known, f := range samples {
		found, err := s.req.Footers.read(ctx, s.st, f)
		if err != nil {
			return schema{}, nil, err
		}
		shapes, byDigest[known] = append(shapes, found.shape), found.shape
	}
	recaptioned, err := s.withPresentNames(ctx, shapes)
	if err != nil {
		return schema{}, nil, err
	}
	joined, err := joinShapes(recaptioned, keys)
	if err != nil {
		return schema{}, nil, err
	}
	rewritten := map[string]string{}
	for known, stored := range byDigest {
		fitted, err := joined.fit(stored)
		if err != nil {
			return schema{}, nil, err
		}
		rewritten[known] = fitted.rewritten
	}
	return joined, rewritten, nil
}

// withPresentNames returns shapes in which a field whose caption has changed has one
// name. The table would otherwise divide its values between two columns.
func (s *syncer) withPresentNames(ctx context.Context, shapes []*shape) ([]*shape, error) {
	if len(shapes) < 2 {
		return shapes, nil
	}
	definition, err := s.req.Definition(ctx)
	if err != nil {
		return nil, err
	}
	names := make([][]string, len(shapes))
	for i, stored := range shapes {
		for _, c := range stored.columns {
			names[i] = append(names[i], c.Name)
		}
	}
	present := definition.PresentNames(names)
	renamed := make([]*shape, len(shapes))
	for i, stored := range shapes {
		renamed[i] = &shape{digest: stored.digest, columns: slices.Clone(stored.columns), nested: stored.nested}
		for n, c := range stored.columns {
			renamed[i].columns[n].Name = cmp.Or(present[c.Name], c.Name)
		}
	}
	return renamed, nil
}

// plan compares the entity's files with the table. It only reads.
func (s *syncer) plan(ctx context.Context) (plan, error) {
	c, err := s.planColumns(ctx)
	if err != nil {
		return plan{}, err
	}
	var p plan
	if p.metadata, err = s.planMetadata(c); err != nil {
		return plan{}, err
	}
	files := s.req.Files
	paired, rest := pair(files, s.log.Files, func(i int, a deltalog.Add) bool {
		return a.Tags[tagOrigin] == files[i].origin() && a.Tags[tagRewritten] == c.rewritten[c.shapes[i]] && s.isIntact(a) &&
			(c.unchanged || reflect.DeepEqual(a.PartitionValues, c.schema.partitionValues(files[i])))
	})
	p.removes = rest
	for i, f := range files {
		if paired[i] == nil {
			p.copies = append(p.copies, s.newCopy(f, c, c.shapes[i]))
		}
	}
	return p, work.Requests(ctx, len(p.copies), func(ctx context.Context, i int) error { return s.describe(ctx, &p.copies[i], c) })
}

// isIntact reports whether nothing is known against a copy.
func (s *syncer) isIntact(a deltalog.Add) bool {
	if s.listed == nil {
		return true
	}
	name := nameOf(a.Path)
	return s.listed[name].Size == a.Size && !s.req.Damaged[s.path(name)]
}

func (s *syncer) newCopy(f File, c columns, shapeDigest string) newCopy {
	tags := map[string]string{
		tagFingerprint: f.Fingerprint, tagHash: f.Hash, tagOrigin: f.origin(),
		tagColumns: shapeDigest, tagRewritten: c.rewritten[shapeDigest],
	}
	maps.DeleteFunc(tags, func(_, value string) bool { return value == "" })
	name := copyName(f, s.log.Version+1, tags[tagRewritten])
	return newCopy{source: f, name: name, add: deltalog.Add{
		Path: deltalog.EncodePath(name), PartitionValues: c.schema.partitionValues(f), ModifiedMillis: s.req.Now().UnixMilli(), Tags: tags,
	}}
}

// describe gives a new copy its statistics and its fit.
func (s *syncer) describe(ctx context.Context, next *newCopy, c columns) error {
	earlier, moved := c.published[next.source.Fingerprint]
	if moved && c.unchanged && next.add.Tags[tagRewritten] == "" {
		next.add.Stats = earlier.Stats
		return nil
	}
	found, err := s.req.Footers.read(ctx, s.st, next.source)
	if err != nil {
		return err
	}
	if next.fit, err = c.schema.fit(found.shape); err != nil {
		return err
	}
	next.add.Stats, err = found.statistics(next.source.Rows, next.fit)
	return err
}

// planMetadata returns nil if the table's metadata is right as it is, or if no
// column is known yet.
func (s *syncer) planMetadata(c columns) (*deltalog.Metadata, error) {
	if c.unchanged {
		return nil, nil
	}
	m := s.log.Metadata
	if s.log.Version < 0 {
		m = deltalog.Metadata{
			ID: uuid.NewString(), Format: deltalog.Parquet(), CreatedMillis: s.req.Now().UnixMilli(),
			Configuration: map[string]string{entityProperty: s.entity},
		}
	}
	m.PartitionColumns = nil
	for _, key := range c.schema.keys {
		m.PartitionColumns = append(m.PartitionColumns, key.Name)
	}
	var err error
	if m.Schema, err = deltalog.EncodeSchema(slices.Concat(c.schema.stored, c.schema.keys)); err != nil {
		return nil, err
	}
	if reflect.DeepEqual(m, s.log.Metadata) {
		return nil, nil
	}
	return &m, nil
}
