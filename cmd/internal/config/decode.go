package config

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/internal/redact"
	"github.com/lakearchive/lakearchive/internal/spelling"
)

// validator is a section with rules that span its keys.
type validator interface{ validate() error }

// decoder fills structs from parsed YAML. The library's own decoding cannot
// expand variables, suggest a key, or give the line of a value that a type refused.
type decoder struct {
	path string
	env  Env
	// usedBytes is the size of what has been decoded, with every alias and variable written out.
	usedBytes int
	// keys keeps the result of keysOf for each kind of section.
	keys map[reflect.Type]map[string]reflect.StructField
}

const (
	// maxExpandedBytes leaves room for 1,000 entities that each share 100 settings.
	maxExpandedBytes = 8 << 20
	// nodeBytes is what a key or a value counts for besides its text.
	nodeBytes = 24
)

var errTooLarge = fmt.Errorf("with its aliases and variables written out, a config may hold at most %d MiB; "+
	"put shared settings at the top, and check for an alias that contains itself", maxExpandedBytes>>20)

// follow returns the node that an alias stands for, or else node itself. It
// counts every use, since a few aliases can stand for any amount of text.
func (d *decoder) follow(node *yaml.Node) (*yaml.Node, error) {
	target := cmp.Or(node.Alias, node)
	d.usedBytes += nodeBytes + len(target.Value)
	if d.usedBytes > maxExpandedBytes {
		return nil, d.errorAt(node, "", errTooLarge)
	}
	return target, nil
}

// decode fills out from root. Path names the source in errors.
func decode[T Config | Rule](path string, root *yaml.Node, out *T, env Env) error {
	d := &decoder{path: path, env: env, keys: map[reflect.Type]map[string]reflect.StructField{}}
	return d.value("", root, reflect.ValueOf(out).Elem())
}

func (d *decoder) errorAt(node *yaml.Node, key string, err error) error {
	if key != "" {
		err = fmt.Errorf("%s: %w", key, err)
	}
	return &Error{Path: d.path, Line: node.Line, Err: err}
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

// value decodes node, which stands under key, into out.
func (d *decoder) value(key string, node *yaml.Node, out reflect.Value) error {
	node, err := d.follow(node)
	if err != nil {
		return err
	}
	if isNull(node) && out.Type() == reflect.TypeFor[*Hold]() {
		return d.errorAt(node, key, errNoReason) // in "hold: #4711", the reason is a comment
	}
	if isNull(node) {
		return nil
	}
	switch target := out.Addr().Interface().(type) {
	case *Secret, encoding.TextUnmarshaler:
		return d.scalar(key, node, out)
	case *Child:
		if node.Kind == yaml.ScalarNode {
			return d.value(key, node, reflect.ValueOf(&target.everyKey).Elem())
		}
	}
	switch out.Kind() {
	case reflect.Pointer:
		out.Set(reflect.New(out.Type().Elem()))
		return d.value(key, node, out.Elem())
	case reflect.Struct:
		return d.section(key, node, out)
	case reflect.Map:
		return d.table(key, node, out)
	case reflect.Slice:
		return d.list(key, node, out)
	default:
		return d.scalar(key, node, out)
	}
}

// scalar expands variables after parsing, so that their values are never read as YAML.
func (d *decoder) scalar(key string, node *yaml.Node, out reflect.Value) error {
	if node.Kind != yaml.ScalarNode {
		return d.errorAt(node, key, errors.New("expected a single value"))
	}
	text, err := expand(node.Value, d.env)
	d.usedBytes += max(len(text)-len(node.Value), 0)
	if secret, ok := out.Addr().Interface().(*Secret); ok {
		*secret = Secret{value: strings.TrimSpace(text)}
		if err != nil {
			secret.err = d.errorAt(node, key, err)
		}
		return nil
	}
	if err == nil {
		err = setText(out, text)
	}
	if err != nil {
		return d.errorAt(node, key, err)
	}
	return nil
}

func setText(out reflect.Value, text string) error {
	if parser, ok := out.Addr().Interface().(encoding.TextUnmarshaler); ok {
		return parser.UnmarshalText([]byte(text))
	}
	if out.Kind() == reflect.String {
		out.SetString(text)
		return nil
	}
	plain := yaml.Node{Kind: yaml.ScalarNode, Value: strings.ToLower(strings.TrimSpace(text))}
	// The library would cut 20.000, a thousands separator to some, down to 20.
	if plain.ShortTag() != "!!float" && !isNull(&plain) && plain.Decode(out.Addr().Interface()) == nil {
		return nil
	}
	if out.Kind() == reflect.Bool {
		return fmt.Errorf("%q is neither true nor false", text)
	}
	return fmt.Errorf("%q is not a whole number; write digits only", text)
}

// list takes a lone value as a list of one.
func (d *decoder) list(key string, node *yaml.Node, out reflect.Value) error {
	items := node.Content
	if node.Kind != yaml.SequenceNode {
		items = []*yaml.Node{node}
	}
	d.usedBytes += len(items) // empty items take time too
	items = slices.DeleteFunc(slices.Clone(items), isNull)
	if len(items) == 0 && len(node.Content) > 0 {
		return nil // items that are commented out give nothing, whereas [] drops what is remembered
	}
	out.Set(reflect.MakeSlice(out.Type(), len(items), len(items)))
	for i, item := range items {
		if err := d.value(key, item, out.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

// table decodes a mapping whose keys the user chooses.
func (d *decoder) table(key string, node *yaml.Node, out reflect.Value) error {
	out.Set(reflect.MakeMap(out.Type()))
	return d.eachPair(key, node, func(name, value *yaml.Node) error {
		item := reflect.New(out.Type().Elem()).Elem()
		if isStraySetting(name.Value, value, item.Type()) {
			return d.errorAt(name, key, unknownKey(name.Value, nil))
		}
		if err := d.value(name.Value, value, item); err != nil {
			return err
		}
		if cutoff, ok := item.Interface().(calendar.Cutoff); ok && cutoff.IsZero() {
			return d.errorAt(name, "", fmt.Errorf("%s gives %q no cutoff", key, name.Value))
		}
		out.SetMapIndex(reflect.ValueOf(name.Value), item)
		return nil
	})
}

// isStraySetting reports whether an entity's setting, being wrongly indented,
// stands where the name of an entity should.
func isStraySetting(name string, value *yaml.Node, section reflect.Type) bool {
	if section != reflect.TypeFor[Entity]() || value.Kind == yaml.MappingNode || value.Kind == yaml.AliasNode || isNull(value) {
		return false
	}
	_, isSetting := keysOf(section)[name]
	return isSetting
}

// section decodes a mapping whose keys are the fields of a struct.
func (d *decoder) section(key string, node *yaml.Node, out reflect.Value) error {
	if d.keys[out.Type()] == nil {
		d.keys[out.Type()] = keysOf(out.Type())
	}
	fields := d.keys[out.Type()]
	err := d.eachPair(key, node, func(name, value *yaml.Node) error {
		field, ok := fields[name.Value]
		if !ok {
			return d.errorAt(name, key, unknownKey(name.Value, slices.Sorted(maps.Keys(fields))))
		}
		return d.value(name.Value, value, out.FieldByIndex(field.Index))
	})
	if err != nil {
		return err
	}
	if section, ok := out.Addr().Interface().(validator); ok {
		if err := section.validate(); err != nil {
			return d.errorAt(node, key, err)
		}
	}
	return nil
}

// keysOf returns the fields of a struct by their keys in the file.
func keysOf(section reflect.Type) map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(section) {
		if name, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); name != "" && name != "-" {
			fields[name] = field
		}
	}
	return fields
}

// eachPair visits a mapping in the file's order, and then the keys that it merges
// in with << and does not give itself. The library's own merging takes time in
// proportion to the square of the keys.
func (d *decoder) eachPair(key string, node *yaml.Node, visit func(name, value *yaml.Node) error) error {
	visited := map[string]bool{}
	for waiting := []*yaml.Node{node}; len(waiting) > 0; {
		mapping, err := d.follow(waiting[len(waiting)-1])
		if err != nil {
			return err
		}
		waiting = waiting[:len(waiting)-1]
		if err := d.checkNames(key, mapping); err != nil {
			return err
		}
		for pair := range slices.Chunk(mapping.Content, 2) {
			name, value := pair[0], pair[1]
			switch {
			case name.ShortTag() == "!!merge":
				waiting = append(waiting, d.mergedLastFirst(value)...)
			case !visited[name.Value]:
				visited[name.Value] = true
				if err := visit(name, value); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// mergedLastFirst returns the mappings that a << names. The first of them wins,
// so it must come off a stack first.
func (d *decoder) mergedLastFirst(value *yaml.Node) []*yaml.Node {
	if value.Kind != yaml.SequenceNode {
		return []*yaml.Node{value}
	}
	d.usedBytes += nodeBytes * len(value.Content)
	merged := slices.Clone(value.Content)
	slices.Reverse(merged)
	return merged
}

// checkNames checks that node is a mapping which gives each name once.
func (d *decoder) checkNames(key string, node *yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		return d.errorAt(node, key, errors.New("expected lines of the form key: value, with a space after the colon"))
	}
	lines := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		name := pair[0]
		if name.Kind != yaml.ScalarNode || isNull(name) {
			return d.errorAt(name, key, errors.New("expected a name before the colon"))
		}
		if first, ok := lines[name.Value]; ok {
			return d.errorAt(name, key, fmt.Errorf("%s is already given on line %d", redact.Quote(name.Value), first))
		}
		if _, err := d.follow(name); err != nil {
			return err
		}
		lines[name.Value] = name.Line
	}
	return nil
}

func unknownKey(name string, known []string) error {
	if places := placesOf(name, reflect.TypeFor[Config](), ""); len(places) > 0 {
		return fmt.Errorf("the key %q does not belong here; it goes %s (check the indentation)", name, strings.Join(places, " or "))
	}
	if nearest := spelling.Nearest(name, known); nearest != "" {
		return fmt.Errorf("unknown key %s; did you mean %q?", redact.Quote(name), nearest)
	}
	return fmt.Errorf("unknown key %s; the keys here are %s (check the indentation too)", redact.Quote(name), strings.Join(known, ", "))
}

// placesOf says in words where the key may stand within a value of type t, which
// itself stands under path.
func placesOf(key string, t reflect.Type, path string) []string {
	switch t.Kind() {
	case reflect.Map:
		return placesOf(key, t.Elem(), path+".NAME")
	case reflect.Slice, reflect.Pointer:
		return placesOf(key, t.Elem(), path)
	case reflect.Struct:
	default:
		return nil
	}
	var places []string
	fields := keysOf(t)
	if _, ok := fields[key]; ok && path == "" {
		places = append(places, "at the top")
	} else if ok {
		places = append(places, "under "+path[1:])
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		places = append(places, placesOf(key, fields[name].Type, path+"."+name)...)
	}
	return places
}
