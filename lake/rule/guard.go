package rule

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/lakearchive/lakearchive/lake"
)

// Op is a guard's comparison.
type Op string

// The comparisons.
const (
	Equal          Op = "="
	NotEqual       Op = "!="
	Less           Op = "<"
	LessOrEqual    Op = "<="
	Greater        Op = ">"
	GreaterOrEqual Op = ">="
)

// holds applies the comparison to an order of -1, 0 or 1.
func (op Op) holds(order int) bool {
	switch op {
	case Equal:
		return order == 0
	case NotEqual:
		return order != 0
	case Less:
		return order < 0
	case LessOrEqual:
		return order <= 0
	case Greater:
		return order > 0
	default:
		return order >= 0
	}
}

// Guard is a condition that a row must meet to be archived. An empty Value asks
// whether the column is blank. A null fails every other guard, as in SQL.
type Guard struct {
	Column string
	Op     Op
	Value  string
}

var (
	guardSyntax = regexp.MustCompile(`(?is)^("(?:[^"]|"")+"|\[[^\]]+\]|'[^']+'|[^=!<>"'\[][^=!<>]*?)` +
		`(?:\s*(==|=|!=|<>|<=|>=|<|>)\s*(.*)|\s+is\s+(not\s+)?null)$`)
	// A bare value must not look like more of an expression.
	expression = regexp.MustCompile(`(?i)[=<>]|^!|&&|\|\||\s(and|or)\s|\n|\sis\s+(not\s+)?null\b`)
	// Nor like text in quotes that were not understood, such as „A“ or T-SQL's N'A'.
	openingQuote = regexp.MustCompile("^(?:['\"`„‚\\p{Pi}\\p{Pf}]|N'.*'$)")
	// Nor like a filter of Business Central: A|B, A&B, 1000..1999, A*, Hans?n or @cronus. "A & Co" is a name.
	filterSigns = regexp.MustCompile(`[|*?]|\S&\S|\.\.|^@`)
	// Nor like a variable, which Azure DevOps and Windows leave as it is if it is not set.
	variable  = regexp.MustCompile(`\$\([\w.]+\)|%[A-Za-z_]\w*%`)
	plainText = regexp.MustCompile(`^[\pL\pN$_+-][\pL\pN$_+.:-]*$`)
)

// ParseGuard reads "COLUMN OP VALUE", "COLUMN is null" or "COLUMN is not null".
// Either side may be quoted. Its errors match [lake.ErrInvalid].
func ParseGuard(text string) (Guard, error) { return parseGuard(text, false) }

// parseGuard takes any sign in a stored guard as part of its value, as it was
// taken when the rows were archived.
func parseGuard(text string, stored bool) (Guard, error) {
	parts := guardSyntax.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil || !utf8.ValidString(text) {
		return Guard{}, lake.Invalidf("guard %q is not of the form COLUMN OP VALUE, such as \"Open = false\"; "+
			"OP is one of = != < <= > >=", text)
	}
	g := Guard{Column: strings.TrimSpace(parts[1])}
	if column, ok := unquote(g.Column, `""`, `''`, `[]`); ok {
		g.Column = column
	}
	if parts[2] == "" {
		if g.Op = Equal; parts[4] != "" {
			g.Op = NotEqual
		}
		return g, nil
	}
	g.Op = cmp.Or(map[string]Op{"==": Equal, "<>": NotEqual}[parts[2]], Op(parts[2]))

	bare := strings.TrimSpace(parts[3]) // pasted text brings no-break spaces along
	value, quoted := unquote(bare, `''`, `""`, "‘’", "“”")
	switch {
	case quoted:
		g.Value = value
	case bare == "":
		return Guard{}, lake.Invalidf("guard %q has no value; write '' for a blank", text)
	case openingQuote.MatchString(bare) || expression.MatchString(bare):
		return Guard{}, lake.Invalidf("guard %q is not one comparison with one value; "+
			"give each condition as a guard of its own, or put the whole value in quotes, as in 'text'", text)
	case !stored && variable.MatchString(bare):
		return Guard{}, lake.Invalidf("guard %q holds a variable that was not filled in; set it, or put the value in single quotes if the signs are meant", text)
	case !stored && filterSigns.MatchString(bare):
		return Guard{}, lake.Invalidf("guard %q looks like a filter of Business Central, but a guard compares with one value; "+
			"a row must pass every guard, so give each value to exclude, or each end of a range to include, as a guard of its own; "+
			"if the signs are part of the value, put it in single quotes", text)
	case !strings.EqualFold(bare, "null"):
		g.Value = bare
	}
	if g.Value == "" && g.Op != Equal && g.Op != NotEqual {
		return Guard{}, lake.Invalidf("guard %q orders by a blank; use = or !=", text)
	}
	return g, nil
}

// unquote strips one of the pairs of quotes. Inside, the closing one is doubled.
func unquote(text string, pairs ...string) (string, bool) {
	for _, pair := range pairs {
		open, end := pair[:len(pair)/2], pair[len(pair)/2:]
		inner, opens := strings.CutPrefix(text, open)
		inner, ends := strings.CutSuffix(inner, end)
		if opens && ends && !strings.Contains(strings.ReplaceAll(inner, end+end, ""), end) {
			return strings.ReplaceAll(inner, end+end, end), true
		}
	}
	return "", false
}

// String returns text that [ParseGuard] reads back as g.
func (g Guard) String() string {
	column, value := g.Column, g.Value
	if !plainText.MatchString(column) {
		column = `"` + strings.ReplaceAll(column, `"`, `""`) + `"`
	}
	if !plainText.MatchString(value) || filterSigns.MatchString(value) || strings.EqualFold(value, "null") {
		value = "'" + strings.ReplaceAll(value, "'", "''") + "'"
	}
	return column + " " + string(g.Op) + " " + value
}

// MarshalText writes the guard as a user would.
func (g Guard) MarshalText() ([]byte, error) { return []byte(g.String()), nil }

// UnmarshalText is [ParseGuard].
func (g *Guard) UnmarshalText(text []byte) (err error) {
	*g, err = ParseGuard(string(text))
	return err
}

// UnmarshalJSON reads a stored guard.
func (g *Guard) UnmarshalJSON(data []byte) (err error) {
	var text string
	if err := json.Unmarshal(data, &text); err != nil {
		return err
	}
	*g, err = parseGuard(text, true)
	return err
}
