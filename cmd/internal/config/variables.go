package config

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/lakearchive/lakearchive/internal/redact"
)

// Only the braced form is a variable: a bare $ is common in the names of
// Business Central's tables and columns.
var (
	variablePattern = regexp.MustCompile(`\$?\$\{[^}]*\}`)
	namePattern     = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

// errNotAName does not quote the text, which may be part of a password.
var errNotAName = errors.New("a variable is written ${NAME}, with only letters, digits and _ between the braces, and no default")

// expand replaces each ${NAME} in text; $${NAME} stands for itself. An empty
// variable is an error like an unset one, since it would switch a key off. So is
// a form such as ${NAME:-default}, which as plain text would make a condition spare no row.
func expand(text string, env Env) (string, error) {
	var err error
	addedBytes := 0
	expanded := variablePattern.ReplaceAllStringFunc(text, func(reference string) string {
		dollars, name, _ := strings.Cut(reference[:len(reference)-1], "{")
		isName := namePattern.MatchString(name)
		switch {
		case dollars == "$$" && isName:
			return reference[1:]
		case dollars == "$$":
			return reference // as in PostgreSQL's $${1,2}$$
		}
		value, _ := env(name)
		switch {
		case value != "" || err != nil:
		case isName:
			err = fmt.Errorf("the environment variable %s is not set", name)
		default:
			err = errNotAName
		}
		addedBytes += len(value)
		if addedBytes > maxExpandedBytes {
			err = errTooLarge
			return ""
		}
		return value
	})
	return expanded, err
}

// Secret is an address that may hold a password or token. An unset variable
// in it is an error only once it is used, so that a command needs just the
// credentials of what it touches.
type Secret struct {
	value string
	err   error
}

// Value returns the address, or "" if the key was not given.
func (s Secret) Value() (string, error) {
	if s.err != nil {
		return "", s.err
	}
	return s.value, nil
}

// IsZero reports whether the key was not given.
func (s Secret) IsZero() bool { return s.value == "" && s.err == nil }

// String keeps the address out of anything that is printed by accident.
func (Secret) String() string { return redact.Mask }
