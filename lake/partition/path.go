// Package partition reads and writes the names of Hive-style partition folders,
// such as year=2023/month=04.
//
// Writers differ in what they escape: Spark leaves spaces and letters outside
// ASCII alone, and DuckDB and PyArrow do not. So a [Path] keeps the spelling that
// it was found with, and only its [Field] values are unescaped.
package partition

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// NullValue is what Spark, DuckDB, PyArrow and Polars write for a null.
const NullValue = "__HIVE_DEFAULT_PARTITION__"

// Path is the folders between a side and a file, as they are spelled in the lake.
// The empty Path is that of a dataset without partitions.
type Path string

// Field is one folder of a Path.
type Field struct {
	Key, Value string
	Null       bool
}

// IsFolder reports whether a folder's bare name has the form key=value.
func IsFolder(name string) bool { return strings.Index(name, "=") > 0 }

// Parse checks that every folder has the form key=value, and that no key repeats.
func Parse(folders string) (Path, error) {
	if folders == "" {
		return "", nil
	}
	var keys []string
	for name := range strings.SplitSeq(folders, "/") {
		if !IsFolder(name) {
			return "", fmt.Errorf("%q is not of the form key=value", name)
		}
		key := fieldOf(name).Key
		if slices.Contains(keys, key) {
			return "", fmt.Errorf("the key %q comes twice", key)
		}
		keys = append(keys, key)
	}
	return Path(folders), nil
}

// Of returns the Path that has these fields.
func Of(fields ...Field) Path {
	folders := make([]string, len(fields))
	for i, f := range fields {
		value := NullValue
		if !f.Null {
			value = escape(f.Value)
		}
		folders[i] = escape(f.Key) + "=" + value
	}
	return Path(strings.Join(folders, "/"))
}

// Fields returns the keys and values, outermost first.
func (p Path) Fields() []Field {
	if p == "" {
		return nil
	}
	var fields []Field
	for name := range strings.SplitSeq(string(p), "/") {
		fields = append(fields, fieldOf(name))
	}
	return fields
}

// Keys returns the keys, outermost first.
func (p Path) Keys() []string {
	var keys []string
	for _, f := range p.Fields() {
		keys = append(keys, f.Key)
	}
	return keys
}

// HasNull reports whether any of the values is null.
func (p Path) HasNull() bool {
	return strings.Contains(string(p), NullValue) && slices.ContainsFunc(p.Fields(), func(f Field) bool { return f.Null })
}

func fieldOf(folder string) Field {
	key, value, _ := strings.Cut(folder, "=")
	if value == NullValue {
		return Field{Key: unescape(key), Null: true}
	}
	return Field{Key: unescape(key), Value: unescape(value)}
}

// escape writes a space as %20, since no reader takes a plus sign for one.
func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// unescape leaves a percent sign that starts no escape as it is, as Spark does.
func unescape(text string) string {
	if !strings.Contains(text, "%") {
		return text
	}
	var plain []byte
	for i := 0; i < len(text); i++ {
		if text[i] == '%' && i+2 < len(text) {
			if b, err := strconv.ParseUint(text[i+1:i+3], 16, 8); err == nil {
				plain = append(plain, byte(b))
				i += 2
				continue
			}
		}
		plain = append(plain, text[i])
	}
	return string(plain)
}
