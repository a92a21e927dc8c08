// Package config reads lakearchive.yaml.
//
// A key is a struct field with a yaml tag. A value is checked by its type's
// UnmarshalText, and a section by its validate method; the decoder adds the
// file and line to what they report.
package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/lakearchive/lakearchive/cmd/internal/schedule"
	"github.com/lakearchive/lakearchive/internal/calendar"
)

// DefaultPath is where commands look when they are not told.
const DefaultPath = "lakearchive.yaml"

// maxBytes is room for several thousand entities.
const maxBytes = 1 << 20

// Config is one config file. The zero Config stands for having none.
type Config struct {
	// Path is the file that was read.
	Path string `yaml:"-"`

	Lake            Secret               `yaml:"lake"`
	FiscalYearStart *calendar.FiscalYear `yaml:"fiscal_year_start"`
	Schedule        schedule.Cron        `yaml:"schedule"`
	Settings        `yaml:",inline"`
	Ledger          `yaml:",inline"`
	Entities        map[string]Entity `yaml:"entities"`
	Warehouse       Warehouse         `yaml:"warehouse"`
	Notify          Notify            `yaml:"notify"`
}

// FiscalYear returns the fiscal year for what remembers none.
func (c *Config) FiscalYear() calendar.FiscalYear {
	return *cmp.Or(c.FiscalYearStart, new(calendar.FiscalYear))
}

// HasSharedWindow reports whether the top of the config turns a delete window on.
func (c *Config) HasSharedWindow() bool {
	return c.DeleteWindow != nil && *c.DeleteWindow != Window{}
}

// checkSharedWindow refuses a delete window that reaches no entity, since purges
// would then be applied.
func (c *Config) checkSharedWindow() error {
	isLedger := func(e Entity) bool { return e.DateColumn != "" }
	if !c.HasSharedWindow() || slices.ContainsFunc(slices.Collect(maps.Values(c.Entities)), isLedger) {
		return nil
	}
	return errors.New("delete_window at the top applies to the entities that have a date_column, and none has one here; " +
		"give each ledger a date_column, or a delete_window of its own")
}

// Notify says where notices about scheduled runs go.
type Notify struct {
	Webhook Secret   `yaml:"webhook"`
	SMTP    Secret   `yaml:"smtp"`
	From    string   `yaml:"from"`
	To      []string `yaml:"to"`
}

func (n *Notify) validate() error {
	switch {
	case !n.SMTP.IsZero() && len(n.To) == 0:
		return errors.New("smtp needs the addresses to write to; add to: [name@example.com]")
	case n.SMTP.IsZero() && len(n.To) > 0:
		return errors.New("to needs a mail server; add smtp: ${SMTP_URL}")
	}
	return nil
}

// Error is a fault in the config file.
type Error struct {
	Path string
	Line int // 0 if the fault has no line, or Err names it
	Err  error
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return fmt.Sprintf("%s: %v", e.Path, e.Err)
	}
	return fmt.Sprintf("%s: line %d: %v", e.Path, e.Line, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// Env looks up an environment variable, as os.LookupEnv does.
type Env func(name string) (value string, ok bool)

// Load reads the file at path. Every error is an *Error, and the one for a
// missing file matches fs.ErrNotExist.
func Load(path string, env Env) (*Config, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, &Error{Path: path, Err: fmt.Errorf("read config: %w", errors.Unwrap(err))}
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if err != nil {
		return nil, &Error{Path: path, Err: fmt.Errorf("read config: %w", errors.Unwrap(err))}
	}
	return Parse(path, data, env)
}

// Parse is Load for bytes in memory. Path only names them in errors.
func Parse(path string, data []byte, env Env) (*Config, error) {
	if len(data) > maxBytes {
		return nil, &Error{Path: path, Err: fmt.Errorf("a config may hold at most %d bytes", maxBytes)}
	}
	config := &Config{Path: path}
	documents := yaml.NewDecoder(bytes.NewReader(data))
	for read := false; ; {
		var document yaml.Node
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			return config, nil
		} else if err != nil {
			return nil, &Error{Path: path, Err: explainSyntax(err, data)}
		}
		root := document.Content[0]
		if isNull(root) {
			continue
		}
		if read {
			return nil, &Error{Path: path, Line: document.Line, Err: errors.New("a second document starts here; remove the ---")}
		}
		read = true
		if err := decode(path, root, config, env); err != nil {
			return nil, err
		}
		if err := config.checkSharedWindow(); err != nil {
			return nil, &Error{Path: path, Err: err}
		}
	}
}

// explainSyntax adds the usual cause to those of the parser's messages that
// do not give it away.
func explainSyntax(err error, data []byte) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	// Pasting from a web page or a chat brings these along.
	for _, pasted := range []struct{ text, name string }{{"```", "```"}, {"\u00a0", "a no-break space"}} {
		if before, _, found := bytes.Cut(data, []byte(pasted.text)); found {
			return fmt.Errorf("%s; line %d holds %s, which YAML does not understand", message, 1+bytes.Count(before, []byte("\n")), pasted.name)
		}
	}
	for _, known := range []struct{ symptom, advice string }{
		{"cannot start any token", "indent with spaces, not tabs, and quote a value that starts with a sign"},
		{"tab character", "indent with spaces, not tabs"},
		{"alphabetic or numeric character", `quote a value that starts with *, as in "*/15 * * * *"`},
		{"expected ',' or", `inside { } or [ ], quote a value that holds a variable, as in "${NAME}"`},
		{"escape character", `write a Windows path in single quotes, as in 'C:\lake'`},
		{"hexdecimal number", `write a Windows path in single quotes, as in 'C:\lake'`},
		{"mapping values are not allowed", "check the indentation, and quote a value that holds a colon"},
		{"did not find expected key", "check the indentation from there on: a key at the top has no space before it"},
		{"UTF-8", "save the file as UTF-8"},
		{"control characters", "save the file as UTF-8"},
	} {
		if strings.Contains(message, known.symptom) {
			return fmt.Errorf("%s; %s", message, known.advice)
		}
	}
	return errors.New(message)
}
