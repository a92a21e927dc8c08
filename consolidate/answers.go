package consolidate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/rule"
)

// Answers holds the user's yes or no to a question that the export leaves open. It is by
// [rule.CompanyKey], and the empty key stands for every company that is not named.
type Answers map[string]bool

// A Question is a flag by which the user settles what the export does not say.
type Question struct{ Flag, yes, no string }

// Lookalikes asks whether rows that resemble earlier ones are the same rows.
func Lookalikes() Question { return Question{Flag: "lookalikes", yes: "same", no: "different"} }

// Parse reads values such as "same" and "North=different". Its error matches [lake.ErrInvalid].
func (q Question) Parse(values []string) (Answers, error) {
	answers := Answers{}
	for _, value := range values {
		at := strings.LastIndex(value, "=")
		company, word := rule.CompanyKey(value[:max(at, 0)]), strings.ToLower(strings.TrimSpace(value[at+1:]))
		if word != q.yes && word != q.no || at >= 0 && company == "" {
			return nil, lake.Invalidf("--%s %q is no answer; write %s or %s, or COMPANY=%[3]s for one company", q.Flag, value, q.yes, q.no)
		}
		if earlier, given := answers[company]; given && earlier != (word == q.yes) {
			return nil, lake.Invalidf("--%s %q contradicts an earlier answer", q.Flag, value)
		}
		answers[company] = word == q.yes
	}
	return answers, nil
}

// flagFor writes the flag that gives an answer about a company, which may have no name.
func (q Question) flagFor(company string, yes bool) string {
	word := q.no
	if yes {
		word = q.yes
	}
	if company == "" {
		return fmt.Sprintf("--%s %s", q.Flag, word)
	}
	return fmt.Sprintf("--%s %s", q.Flag, shellWord(company+"="+word))
}

// shellWord quotes text so that a shell passes it on unchanged.
func shellWord(text string) string {
	// Within double quotes, a shell would still act on these signs.
	if strings.ContainsAny(text, "$`\\\"!") {
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	return `"` + text + `"`
}

// about returns the answer that holds for a company.
func (a Answers) about(c company) (yes, given bool) {
	if yes, given = a[c.key]; !given {
		yes, given = a[""]
	}
	return yes, given
}

// askf returns an error that asks for a flag. A run that stops stores no answer, so the next
// question needs the earlier answers too, and those of a rebuild need --rebuild.
func askf(format string, args ...any) error {
	return &questionError{fmt.Errorf(format+"; keep any flags that you have given to consolidate or restore so far", args...)}
}

// questionError is a refusal that a flag answers.
type questionError struct{ error }

func (e *questionError) Unwrap() error { return e.error }

// openQuestions counts, by the name of their company, the rows that need an answer.
type openQuestions map[string]int64

// first returns the company to ask about, and a phrase that names the others, if any.
func (o openQuestions) first() (company, others string) {
	names := slices.Sorted(maps.Keys(o))
	if len(names) > 1 {
		others = fmt.Sprintf("; the same question is open for %q, and the flag may be repeated", names[1:])
	}
	return names[0], others
}
